#include "tests/fuzz/fuzz.h"

#include <limits.h>
#include <time.h>

#include "common/text.h"

/* The program's clock stands still, so that a run with the same seed is the same run. */
/* NOLINTBEGIN: the linker chooses the name */
int __wrap_clock_gettime(clockid_t clock, struct timespec *now);
int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
    (void)clock;
    *now = (struct timespec){.tv_sec = 1000};
    return 0;
}
/* NOLINTEND */

const char *scratch_folder(void)
{
    static char folder[PATH_MAX];
    const char *parent = getenv("TMPDIR");

    if (!*folder) {
        REQUIRE(text_format(folder, sizeof(folder), "%s/fuzz-XXXXXX", parent ? parent : "/tmp"));
        REQUIRE(mkdtemp(folder) != NULL);
    }
    return folder;
}
