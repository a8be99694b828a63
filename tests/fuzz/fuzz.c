#include "tests/fuzz/fuzz.h"

#include <limits.h>

#include "common/text.h"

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
