#include "common/late.h"

#if LOAD_LATE

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/log.h"

int late_load(const char *library)
{
    if (dlopen(library, RTLD_NOW))
        return 0;
    log_error("%s", dlerror());
    return -ELIBACC;
}

void *late_symbol(const char *library, const char *function)
{
    void *loaded = dlopen(library, RTLD_NOW);
    void *symbol = loaded ? dlsym(loaded, function) : NULL;

    if (symbol)
        return symbol;
    /* The dynamic linker does the same for a library that is older than its headers. */
    log_error("%s", dlerror());
    _exit(EXIT_FAILURE);
}

#endif
