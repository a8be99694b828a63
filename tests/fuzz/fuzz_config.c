/* A configuration file, and then, after each NUL, a word of the command line. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/text.h"
#include "exporter/config/config.h"
#include "exporter/config/file.h"
#include "tests/fuzz/fuzz.h"

#define MAX_WORDS 32

/* What was accepted can be written out and is then accepted again, with the same meaning. */
static void check_settings(const struct settings *settings)
{
    static struct settings again;
    char value[OPTION_VALUE_SIZE], fault[256];

    again = *settings;
    FOR_EACH_OPTION (option) {
        char value_again[OPTION_VALUE_SIZE];

        option_get(option, settings, value);
        if (!option->fixed && option_set(option, &again, value, fault, sizeof(fault)) < 0)
            breach("%s: %s", option->flag, fault);
        option_get(option, &again, value_again);
        REQUIRE(strcmp(value, value_again) == 0);
    }
    REQUIRE(again.sampling_interval == settings->sampling_interval);
    REQUIRE(again.duration == settings->duration && settings->sampling_interval > 0);
}

static void try_file(const uint8_t *bytes, size_t size)
{
    static struct config_file file;

    file = (struct config_file){.path = "file"};
    if (config_file_parse(&file, (const char *)bytes, size) == 0)
        check_settings(&file.settings);
    else
        REQUIRE(text_after(file.error, "file:"));
}

/* Returns the flag that names a file with this text. */
static char *store_file(const char *text)
{
    static char flag[64];
    static int fd = -1;

    if (fd < 0)
        fd = memfd_create("configuration", MFD_CLOEXEC);
    REQUIRE(ftruncate(fd, 0) == 0 && pwrite(fd, text, strlen(text), 0) >= 0);
    (void)text_format(flag, sizeof(flag), "--config.file=/proc/self/fd/%d", fd);
    return flag;
}

/* Ours is the last flag, so that whatever the input names, no other file is opened. */
static void try_words(char **words, int count)
{
    static struct invocation invocation;
    char *arguments[MAX_WORDS + 2] = {0}, error[1024] = "";
    int flags = 1;

    while (flags < count && strcmp(words[flags], "--") != 0)
        flags++;
    for (int i = 0; i < count; i++)
        arguments[i + (i >= flags)] = words[i];
    arguments[flags] = store_file(words[0]);
    if (config_load(count + 1, arguments, &invocation, error, sizeof(error)) < 0) {
        REQUIRE(*error && is_printable(error));
        return;
    }
    check_settings(&invocation.settings);
    if (!invocation.help && !invocation.version)
        REQUIRE(invocation.settings.sampling_window >= invocation.settings.sampling_interval);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    char *words[MAX_WORDS];
    int count = 0;

    try_file(bytes, size);
    for (size_t at = 0; at <= size && count < MAX_WORDS; at += strlen(words[count++]) + 1)
        words[count] = copy_as_text(bytes + at, size - at);
    try_words(words, count);
    while (count > 0)
        free(words[--count]);
    return 0;
}
