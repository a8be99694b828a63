#include "tests/unit/support/samples.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/text.h"
#include "tests/unit/support/rig.h"

const char *samples_folder(void)
{
    const char *given = getenv("KERNEL_SAMPLES");

    return given ? given : OUTSIDE_DATA "/samples";
}

void sample_read(const char *name, char *text, size_t size)
{
    char path[1024];

    if (!getenv("KERNEL_SAMPLES") && access(samples_folder(), F_OK) != 0)
        skip();
    assert_true(text_format(path, sizeof(path), "%s/%s", samples_folder(), name));
    FILE *file = fopen(path, "re");
    assert_non_null(file);
    text[file ? fread(text, 1, size - 1, file) : 0] = '\0';
    assert_true(file && fclose(file) == 0);
}

void samples_check(sample_checker *check)
{
    static const char key[] = "\"file\": \"";
    char index[1 << 20];
    unsigned checked = 0;

    sample_read("expected.json", index, sizeof(index));
    for (char *entry = strstr(index, key), *next, *rest; entry; entry = next) {
        rest = entry + strlen(key);
        next = strstr(rest, key);
        if (next)
            next[-1] = '\0';
        const char *name = strsep(&rest, "\"");
        checked += check(name, rest);
    }
    assert_true(checked > 0);
}

bool seek_key(const char **cursor, const char *key)
{
    const char *found = strstr(*cursor, key);

    if (found)
        *cursor = found + strlen(key);
    return found;
}

uint64_t next_number(const char **cursor, const char *key)
{
    uint64_t value = 0;

    assert_true(seek_key(cursor, key) && text_take_u64(cursor, &value));
    return value;
}
