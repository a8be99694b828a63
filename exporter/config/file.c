/*
 * inih, in the form that every distribution has, cuts lines at 199 bytes, knows no quotes, takes
 * indentation for a continuation, passes over empty sections and gives its handler no line number.
 * So it reads an outline of the file, in which each value is replaced by its line's number.
 */
#include "exporter/config/file.h"

#include <errno.h>
#include <ini.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"
/* inih cuts section names at 49 bytes. */
#define LONGEST_NAME 48

struct parser {
    struct config_file *file;
    char **values;   /* by line number; NULL for the heading of a section */
    char *open_list; /* the latest value, if it ends with a comma and so may go on */
    FILE *outline;
    unsigned error_line;
};

/* Keeps the fault that comes first in the file. */
static PRINTF_LIKE(3) void fail(struct parser *parser, unsigned line, const char *format, ...)
{
    char fault[512];
    va_list arguments;

    if (parser->error_line && parser->error_line <= line)
        return;
    va_start(arguments, format);
    (void)vsnprintf(fault, sizeof(fault), format, arguments);
    va_end(arguments);
    parser->error_line = line;
    text_format(parser->file->error, sizeof(parser->file->error), "%s:%u: %s", parser->file->path,
                line, fault);
}

static int refuse(struct config_file *file, int error, const char *why)
{
    text_format(file->error, sizeof(file->error), "%s: %s", file->path, why);
    return error;
}

/* A comment starts with '#' or ';', at the start or after a blank. */
static char *without_comment(char *text)
{
    for (char *at = text; *at; at++) {
        if ((*at == '#' || *at == ';') && (at == text || at[-1] == ' ' || at[-1] == '\t')) {
            *at = '\0';
            break;
        }
    }
    return text_trim(text);
}

static char *unquoted_value(struct parser *parser, unsigned line, char *text)
{
    char *value = text + strspn(text, " \t");

    if (*value != '"' && *value != '\'') {
        /* In "key =#1" the value is "#1", so the search starts at the separator. */
        text[-1] = '=';
        return text_trim(without_comment(text - 1) + 1);
    }
    char *end = strchr(value + 1, *value);
    if (!end) {
        fail(parser, line, "the quote is not closed");
        return value;
    }
    *end = '\0';
    if (*without_comment(end + 1))
        fail(parser, line, "text follows the closing quote; quote the whole value or none of it");
    return value + 1;
}

static bool ends_with_comma(const char *text)
{
    return *text && text[strlen(text) - 1] == ',';
}

static void outline_section(struct parser *parser, unsigned line, char *text)
{
    char *end = strchr(text, ']');

    if (!end || *without_comment(end + 1)) {
        fail(parser, line, "a section's heading is \"[name]\", alone on its line");
        return;
    }
    *end = '\0';
    const char *name = text_trim(text + 1);
    if (strlen(name) > LONGEST_NAME)
        fail(parser, line, "unknown section [%.*s...]", LONGEST_NAME, name);
    else
        (void)fprintf(parser->outline, "[%s]\nheading=%u\n", name, line);
}

static void outline_setting(struct parser *parser, unsigned line, char *text, char *separator)
{
    char key[LONGEST_NAME + 1];

    *separator = '\0';
    if (!text_copy(key, sizeof(key), text_trim(text))) {
        fail(parser, line, "unknown key \"%s...\"", key);
        return;
    }
    parser->values[line] = unquoted_value(parser, line, separator + 1);
    parser->open_list = ends_with_comma(parser->values[line]) ? parser->values[line] : NULL;
    (void)fprintf(parser->outline, "%s=%u\n", key, line);
}

static void continue_list(struct parser *parser, const char *items)
{
    char *list = parser->open_list;

    memmove(list + strlen(list), items, strlen(items) + 1);
    parser->open_list = ends_with_comma(list) ? list : NULL;
}

static void outline_line(struct parser *parser, unsigned line, char *text)
{
    char *separator = text + strcspn(text, "=:#;");

    if (separator == text && *text != '=' && *text != ':')
        return;
    if (*text == '[') {
        parser->open_list = NULL;
        outline_section(parser, line, text);
    } else if (*separator == '=' || *separator == ':') {
        outline_setting(parser, line, text, separator);
    } else if (parser->open_list) {
        continue_list(parser, without_comment(text));
    } else {
        fail(parser, line, "expected \"key = value\" or \"[section]\", not \"%.60s\"", text);
    }
}

/* Text pasted from a web page has these, and they cannot be told from blanks. */
static void blank_no_break_spaces(char *line)
{
    const char *quote = line + strcspn(line, "\"'");

    for (char *at = line; (at = strstr(at, NO_BREAK_SPACE)) && at < quote;)
        memset(at, ' ', strlen(NO_BREAK_SPACE));
}

static void write_outline(struct parser *parser, char *text)
{
    for (unsigned line = 1; *text && !parser->error_line; line++) {
        char *end = text + strcspn(text, "\r\n");
        char *next = end + (text_after(end, "\r\n") ? 2 : *end != '\0');

        *end = '\0';
        /* Files that were joined together have a mark at the start of each part. */
        while (text_after(text, BYTE_ORDER_MARK))
            text += strlen(BYTE_ORDER_MARK);
        blank_no_break_spaces(text);
        outline_line(parser, line, text_trim(text));
        text = next;
    }
}

static void check_section(struct parser *parser, unsigned line, const char *section)
{
    char name[OPTION_NAME_SIZE], nearest[OPTION_NAME_SIZE] = "";
    unsigned least = UINT_MAX;

    FOR_EACH_OPTION (option) {
        unsigned distance = text_distance(section, option_section(option, name));

        if (option_key(option) && distance < least) {
            least = distance;
            text_copy(nearest, sizeof(nearest), name);
        }
    }
    if (least > 0)
        fail(parser, line, "unknown section [%s]; did you mean [%s]?", section, nearest);
}

static void set_option(struct parser *parser, unsigned line, const struct option_info *option)
{
    struct config_file *file = parser->file;
    unsigned *set_at = &file->line[option - option_table];
    char fault[384];

    if (!option_key(option))
        fail(parser, line, "--%s is for the command line only", option->flag);
    else if (*set_at)
        fail(parser, line, "%s is already set on line %u", option->flag, *set_at);
    else if (option_set(option, &file->settings, parser->values[line], fault, sizeof(fault)) < 0)
        fail(parser, line, "%s: %s", option->flag, fault);
    *set_at = line;
}

static void take_setting(struct parser *parser, unsigned line, const char *section, const char *key)
{
    char flag[2 * OPTION_NAME_SIZE], name[OPTION_NAME_SIZE];

    text_format(flag, sizeof(flag), "%s%s%s", section, *section ? "." : "", key);
    const struct option_info *option = option_find(flag);
    if (option) {
        set_option(parser, line, option);
        return;
    }
    option = option_nearest(flag, true);
    fail(parser, line, "unknown key \"%s\" %s%s%s; did you mean \"%s\" in [%s]?", key,
         *section ? "in [" : "outside any section", section, *section ? "]" : "",
         option_key(option), option_section(option, name));
}

static int take_entry(void *context, const char *section, const char *key, const char *number)
{
    struct parser *parser = context;
    unsigned line = (unsigned)strtoul(number, NULL, 10);

    if (parser->values[line])
        take_setting(parser, line, section, key);
    else
        check_section(parser, line, section);
    return !parser->error_line;
}

static int parse_text(struct parser *parser, char *text)
{
    write_outline(parser, text);
    rewind(parser->outline);
    int result = ini_parse_file(parser->outline, take_entry, parser);
    if (parser->error_line)
        return -EINVAL;
    return result == 0 ? 0 : refuse(parser->file, -EINVAL, "not in INI format");
}

static int check_bytes(struct config_file *file, const char *bytes, size_t size)
{
    if (size > CONFIG_FILE_LIMIT)
        return refuse(file, -EFBIG, "larger than 256 KiB, the limit for a configuration file");
    if (size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0))
        return refuse(file, -EILSEQ, "saved as UTF-16 (\"Unicode\"); save it as UTF-8");
    if (memchr(bytes, '\0', size))
        return refuse(file, -EILSEQ, "has NUL bytes, so it is UTF-16 or no text; save it as UTF-8");
    return 0;
}

int config_file_parse(struct config_file *file, const char *bytes, size_t size)
{
    int result = check_bytes(file, bytes, size);

    if (result < 0)
        return result;
    settings_set_defaults(&file->settings);
    char *text = strndup(bytes, size);
    /* At worst the two bytes "[]" become "[]\nheading=262144\n". */
    struct parser parser = {.file = file,
                            .values = calloc(size + 1, sizeof(char *)),
                            .outline = fmemopen(NULL, 10 * size + 16, "w+")};
    if (text && parser.values && parser.outline)
        result = parse_text(&parser, text);
    else
        result = refuse(file, -ENOMEM, strerror(ENOMEM));
    if (parser.outline)
        (void)fclose(parser.outline);
    free(parser.values);
    free(text);
    return result;
}

int config_file_read(struct config_file *file)
{
    FILE *in = fopen(file->path, "re");

    if (!in)
        return refuse(file, -errno, strerror(errno));
    char *bytes = malloc(CONFIG_FILE_LIMIT + 1);
    size_t size = bytes ? fread(bytes, 1, CONFIG_FILE_LIMIT + 1, in) : 0;
    int result = bytes && !ferror(in) ? config_file_parse(file, bytes, size)
                                      : refuse(file, -errno, strerror(errno));
    free(bytes);
    (void)fclose(in);
    return result;
}
