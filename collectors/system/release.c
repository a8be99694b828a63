#include "collectors/system/release.h"

#include <string.h>

#include "common/text.h"

#define VALUE_SIZE 256
#define BLANKS " \t"
#define LINE_ENDS "\r\n"

/* The start of the next line that holds anything, past blanks and a byte-order mark. */
static const char *skip_space(const char *text)
{
    const char *marked = text_after(text, "\xef\xbb\xbf");

    text = marked ? marked : text;
    return text + strspn(text, BLANKS LINE_ENDS);
}

#define FOR_EACH_LINE(line, text)                                                                  \
    for (const char *(line) = skip_space(text); *(line);                                           \
         (line) = skip_space((line) + strcspn(line, LINE_ENDS)))

/* Takes the rest of a line as a shell would, but keeps blanks that someone forgot to quote. */
static void unquote(const char *text, char *value)
{
    char copy[VALUE_SIZE], quote = '\0';
    size_t length = 0;

    for (const char *at = text; !strchr(LINE_ENDS, *at) && length < sizeof(copy) - 1; at++) {
        if (!quote && *at == '#' && at > text && strchr(BLANKS, at[-1]))
            break;
        if (*at == '\\' && quote != '\'' && at[1] && strchr(quote ? "$\"\\`" : "$\"\\`' #", at[1]))
            copy[length++] = *++at;
        else if (*at == quote)
            quote = '\0';
        else if (!quote && strchr("\"'", *at) && memchr(at + 1, *at, strcspn(at + 1, LINE_ENDS)))
            quote = *at;
        else
            copy[length++] = *at;
    }
    copy[length] = '\0';
    text_copy(value, VALUE_SIZE, text_trim(copy));
}

/* The last assignment wins. False if there is none, or it is empty. */
static bool find_value(const char *text, const char *key, char *value)
{
    *value = '\0';
    FOR_EACH_LINE (line, text) {
        const char *rest = text_after(line, key);

        if (rest && rest[strspn(rest, BLANKS)] == '=')
            unquote(rest + strspn(rest, BLANKS) + 1, value);
    }
    return *value;
}

bool release_from_os_release(const char *text, char *release, size_t size)
{
    static const char *const version_keys[] = {"VERSION", "VERSION_ID", "IMAGE_VERSION",
                                               "BUILD_ID"};
    char name[VALUE_SIZE], version[VALUE_SIZE] = "";

    if (!find_value(text, "PRETTY_NAME", name)) {
        if (!find_value(text, "NAME", name))
            find_value(text, "ID", name);
        for (size_t i = 0; i < COUNT_OF(version_keys) && !*version; i++)
            find_value(text, version_keys[i], version);
    }
    text_format(release, size, "%s%s%s", name, *name && *version ? " " : "", version);
    return *release;
}

bool release_from_any_file(const char *text, char *release, size_t size)
{
    char value[VALUE_SIZE];

    if (release_from_os_release(text, release, size))
        return true;
    FOR_EACH_LINE (line, text) {
        if (*line == '#')
            continue;
        /* A plain line is no shell word: "build #42" means just that. */
        if (strchr("\"'", *line))
            unquote(line, value);
        else
            text_format(value, sizeof(value), "%.*s", (int)strcspn(line, LINE_ENDS), line);
        text_copy(release, size, text_trim(value));
        break;
    }
    return *release;
}
