#include "tests/unit/support/scrubbed.h"

#include <string.h>
#include <zlib.h>

#include "tests/unit/support/rig.h"

void assert_capture_is_scrubbed(const char *path, const char *kept, const char *secret)
{
    static char bytes[1 << 21];
    gzFile file = gzopen(path, "rb");
    int size = gzread(file, bytes, sizeof(bytes));

    (void)gzclose(file);
    assert_in_range(size, 1, sizeof(bytes) - 1);
    assert_non_null(memmem(bytes, (size_t)size, kept, strlen(kept)));
    assert_null(memmem(bytes, (size_t)size, secret, strlen(secret)));
}
