#include "exporter/config/help.h"

#include <string.h>

#include "common/text.h"
#include "exporter/config/options.h"

#define PAGE_WIDTH 80

/* What every format says about one flag. */
struct entry {
    char usage[128];     /* "-o, --output=FILE" */
    char about[512];     /* the help, and the range if there is one */
    const char *initial; /* the default, or "" if it goes without saying */
};

bool help_format_find(const char *name, enum help_format *format)
{
    static const char *const names[] = {"text", "config", "man", "markdown"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(name, names[i]) == 0) {
            *format = (enum help_format)i;
            return true;
        }
    }
    return false;
}

static void describe(const struct option_info *option, struct entry *entry)
{
    bool is_switch = option->type == OPTION_SWITCH;
    bool has_range = option->type == OPTION_DURATION;
    const char *value = has_range ? "TIME" : option->limits;
    char letter[8] = "", range[64] = "";

    if (option_short(option))
        text_format(letter, sizeof(letter), "-%c, ", option_short(option));
    text_format(entry->usage, sizeof(entry->usage), "%s--%s%s%s%s", letter,
                is_switch && option_key(option) ? "[no-]" : "", option->flag, is_switch ? "" : "=",
                value);
    if (has_range)
        text_format(range, sizeof(range), " From %.*s to %s.", (int)strcspn(option->limits, "."),
                    option->limits, strrchr(option->limits, '.') + 1);
    text_format(entry->about, sizeof(entry->about), "%s%s", option->help, range);
    entry->initial = is_switch && !option_key(option) ? "" : option->initial;
}

static void print_wrapped(FILE *out, const char *margin, const char *text)
{
    size_t width = PAGE_WIDTH - strlen(margin);

    while (*text) {
        const char *blank = strlen(text) > width ? memrchr(text, ' ', width + 1) : NULL;
        size_t length = blank ? (size_t)(blank - text) : strlen(text);

        (void)fprintf(out, "%s%.*s\n", margin, (int)length, text);
        text += length + (blank != NULL);
    }
}

static void print_text(FILE *out, const struct entry *entry)
{
    if (*entry->initial)
        (void)fprintf(out, "  %s  (default: %s)\n", entry->usage, entry->initial);
    else
        (void)fprintf(out, "  %s\n", entry->usage);
    print_wrapped(out, "        ", entry->about);
}

static void print_escaped(FILE *out, const char *text, const char *special)
{
    for (; *text; text++)
        (void)fprintf(out, strchr(special, *text) ? "\\%c" : "%c", *text);
}

static void print_man(FILE *out, const struct entry *entry)
{
    (void)fputs(".TP\n\\fB", out);
    print_escaped(out, entry->usage, "-\\");
    (void)fputs("\\fR\n\\&", out);
    print_escaped(out, entry->about, "-\\");
    if (*entry->initial) {
        (void)fputs("\nDefault: ", out);
        print_escaped(out, entry->initial, "-\\");
    }
    (void)fputs("\n", out);
}

static void print_markdown(FILE *out, const struct entry *entry)
{
    const char *tick = *entry->initial ? "`" : "";

    (void)fputs("| `", out);
    print_escaped(out, entry->usage, "|");
    (void)fprintf(out, "` | %s%s%s | ", tick, entry->initial, tick);
    print_escaped(out, entry->about, "|*_<");
    (void)fputs(" |\n", out);
}

static void print_flags(FILE *out, void (*print)(FILE *out, const struct entry *entry))
{
    static const struct entry built_in[] = {
        {"-h, --help[=config]", "Show the flags, or a configuration file to start from.", ""},
        {"-V, --version", "Show the version.", ""},
    };
    struct entry entry;

    FOR_EACH_OPTION (option) {
        describe(option, &entry);
        if (!option->fixed)
            print(out, &entry);
    }
    for (size_t i = 0; i < COUNT_OF(built_in); i++)
        print(out, &built_in[i]);
}

static bool is_in_section(const struct option_info *option, const char *section)
{
    char name[OPTION_NAME_SIZE];

    return option_key(option) && !option->fixed &&
           strcmp(option_section(option, name), section) == 0;
}

static bool opens_section(const struct option_info *option, const char *section)
{
    FOR_EACH_OPTION (first)
        if (is_in_section(first, section))
            return first == option;
    return false;
}

static void print_section(FILE *out, const char *section)
{
    struct entry entry;

    (void)fprintf(out, "\n[%s]\n", section);
    FOR_EACH_OPTION (option) {
        if (!is_in_section(option, section))
            continue;
        describe(option, &entry);
        print_wrapped(out, "# ", entry.about);
        if (option->type >= OPTION_CHOICE)
            (void)fprintf(out, "# Value: %s\n", option->limits);
        (void)fprintf(out, "#%s =%s%s\n", option_key(option), *option->initial ? " " : "",
                      option->initial);
    }
}

static void print_example_file(FILE *out)
{
    char section[OPTION_NAME_SIZE];

    print_wrapped(out, "# ",
                  "Settings for mali-exporter, each shown with its default. To change one, remove "
                  "the # before it. Key k in section [s] is also the flag --s.k, and flags win.");
    FOR_EACH_OPTION (option)
        if (opens_section(option, option_section(option, section)))
            print_section(out, section);
}

void config_print_options(FILE *out, enum help_format format)
{
    switch (format) {
    case HELP_TEXT:
        print_flags(out, print_text);
        break;
    case HELP_CONFIG:
        print_example_file(out);
        break;
    case HELP_MAN:
        print_flags(out, print_man);
        break;
    case HELP_MARKDOWN:
        (void)fputs("| Flag | Default | Meaning |\n|---|---|---|\n", out);
        print_flags(out, print_markdown);
    }
}

void config_print_help(FILE *out)
{
    config_print_options(out, HELP_TEXT);
}
