#include "common/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool text_copy(char *out, size_t size, const char *text)
{
    size_t length = strnlen(text, size - 1);

    memcpy(out, text, length);
    out[length] = '\0';
    return text[length] == '\0';
}

bool text_format(char *out, size_t size, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    int length = vsnprintf(out, size, format, arguments);
    va_end(arguments);
    return length >= 0 && (size_t)length < size;
}

const char *text_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);

    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

const char *text_next_line(const char *line)
{
    const char *end = strchr(line, '\n');

    return end && end[1] ? end + 1 : NULL;
}

const char *text_basename(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

char *text_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text;
}

bool text_take_u64(const char **cursor, uint64_t *value)
{
    const char *start = *cursor + strspn(*cursor, " \t");
    char *end;

    if (!isdigit((unsigned char)*start))
        return false;
    errno = 0;
    uint64_t number = strtoull(start, &end, 10);
    if (errno)
        return false;
    *value = number;
    *cursor = end;
    return true;
}

bool text_take_i64(const char **cursor, int64_t *value)
{
    const char *start = *cursor + strspn(*cursor, " \t");
    bool negative = *start == '-';
    uint64_t magnitude;

    start += negative;
    if (!isdigit((unsigned char)*start) || !text_take_u64(&start, &magnitude) ||
        magnitude > INT64_MAX)
        return false;
    *value = negative ? -(int64_t)magnitude : (int64_t)magnitude;
    *cursor = start;
    return true;
}

/* The length of the well-formed UTF-8 sequence here (Unicode, table 3-7), or 0. */
static size_t sequence_length(const unsigned char *bytes)
{
    unsigned lead = bytes[0];

    if (lead < 0x80)
        return 1;
    if (lead < 0xc2 || lead > 0xf4)
        return 0;
    size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    unsigned lowest = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    unsigned highest = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    if (bytes[1] < lowest || bytes[1] > highest)
        return 0;
    for (size_t i = 2; i < length; i++)
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
    return length;
}

bool text_is_utf8(const char *text)
{
    while (*text) {
        size_t length = sequence_length((const unsigned char *)text);

        if (length == 0)
            return false;
        text += length;
    }
    return true;
}

static bool is_control(const unsigned char *bytes)
{
    return bytes[0] < 0x20 || bytes[0] == 0x7f || (bytes[0] == 0xc2 && bytes[1] < 0xa0);
}

static size_t repair(char *out, size_t size, const char *text, bool hide_controls)
{
    size_t used = 0;

    while (*text) {
        const char *piece = text;
        size_t taken = sequence_length((const unsigned char *)text), length = taken;

        if (taken == 0) {
            piece = "\xef\xbf\xbd";
            length = 3;
            taken = 1;
        } else if (hide_controls && is_control((const unsigned char *)text)) {
            piece = "?";
            length = 1;
        }
        if (used + length >= size)
            break;
        memcpy(out + used, piece, length);
        used += length;
        text += taken;
    }
    out[used] = '\0';
    return used;
}

size_t text_repair(char *out, size_t size, const char *text)
{
    return repair(out, size, text, false);
}

size_t text_make_printable(char *out, size_t size, const char *text)
{
    return repair(out, size, text, true);
}

unsigned text_distance(const char *a, const char *b)
{
    unsigned row[65];
    size_t a_length = strnlen(a, 64), b_length = strnlen(b, 64);

    for (size_t j = 0; j <= b_length; j++)
        row[j] = (unsigned)j;
    for (size_t i = 0; i < a_length; i++) {
        unsigned diagonal = row[0]++;

        for (size_t j = 0; j < b_length; j++) {
            bool differ = tolower((unsigned char)a[i]) != tolower((unsigned char)b[j]);
            unsigned replace = diagonal + differ, insert = LESSER(row[j], row[j + 1]) + 1;

            diagonal = row[j + 1];
            row[j + 1] = LESSER(replace, insert);
        }
    }
    return row[b_length];
}
