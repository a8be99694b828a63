/* From a capture on disk to its bytes in memory. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "collectors/kernel/capture.h"
#include "collectors/kernel/capture_format.h"
#include "common/log.h"

#define FIRST_CAPACITY ((size_t)64 * 1024)

struct contents {
    uint8_t *bytes;
    size_t size;
    bool cut_short;
};

static int read_fault(gzFile in, struct contents *contents, const char **fault)
{
    int error = errno, state;

    (void)gzerror(in, &state);
    contents->cut_short = state == Z_BUF_ERROR;
    if (state == Z_OK || contents->cut_short)
        return 0;
    *fault = state == Z_ERRNO ? strerror(error) : "it is damaged";
    return state == Z_ERRNO ? -error : -EBADMSG;
}

/* It stops one byte past the limit, which is enough for the parser to refuse. */
static int read_contents(gzFile in, struct contents *contents, const char **fault)
{
    for (size_t capacity = FIRST_CAPACITY;; capacity = LESSER(2 * capacity, CAPTURE_LIMIT + 1)) {
        uint8_t *larger = realloc(contents->bytes, capacity);

        if (!larger) {
            *fault = "there is not enough memory";
            return -ENOMEM;
        }
        contents->bytes = larger;
        int got = gzread(in, larger + contents->size, (unsigned)(capacity - contents->size));
        contents->size += (size_t)GREATER(got, 0);
        int result = read_fault(in, contents, fault);
        if (result == 0)
            result = capture_check_header(contents->bytes, contents->size, fault);
        if (result < 0 || contents->size < capacity || contents->size > CAPTURE_LIMIT)
            return result;
    }
}

static int read_file(const char *path, struct contents *contents, const char **fault)
{
    gzFile in = gzopen(path, "rbe");

    if (!in) {
        int error = errno ? errno : ENOMEM;

        *fault = strerror(error);
        return -error;
    }
    int result = read_contents(in, contents, fault);
    (void)gzclose(in);
    if (result < 0)
        free(contents->bytes);
    return result;
}

int replay_kernel_new(const char *path, struct settings *settings, struct kernel **kernel)
{
    struct contents contents = {NULL, 0, false};
    const char *fault = "";
    int result = read_file(path, &contents, &fault);

    if (result == 0)
        result = replay_kernel_from_bytes(contents.bytes, contents.size, settings, kernel, &fault);
    if (result < 0)
        log_error("cannot replay %s: %s", path, fault);
    else if (contents.cut_short)
        log_warn("%s was cut short; replaying it up to its last whole sample", path);
    return result;
}
