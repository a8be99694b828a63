#include "exporter/config/options.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "common/text.h"

#define PLACE_OF(field)                                                                            \
    .offset = offsetof(struct settings, field), .size = sizeof(((struct settings *)NULL)->field)

const struct option_info option_table[OPTION_COUNT] = {
#define OPTION(type, field, flag, initial, limits, help)                                           \
    {OPTION_##type, false, flag, initial, limits, help, PLACE_OF(field)},
#include "exporter/config/options.def"
#undef OPTION
#define COLLECTOR(id, name, share, about)                                                          \
    {.type = OPTION_SWITCH,                                                                        \
     .fixed = COLLECTOR_##id < FIRST_OPTIONAL_COLLECTOR,                                           \
     .flag = "collector." name,                                                                    \
     .initial = "yes",                                                                             \
     .limits = "",                                                                                 \
     .help = "Collect " about ".",                                                                 \
     PLACE_OF(collector_on[COLLECTOR_##id])},
#include "collectors/collectors.def"
#undef COLLECTOR
};

static const struct {
    char letter;
    enum option_id id;
} short_flags[] = {
#define OPTION(...)
#define SHORT_FLAG(letter, field) {letter, OPTION_FOR_##field},
#include "exporter/config/options.def"
#undef SHORT_FLAG
#undef OPTION
};

static bool spells(const char *typed, const char *flag)
{
    for (; *typed && *flag; typed++, flag++)
        if ((*typed == '_' ? '-' : tolower((unsigned char)*typed)) != *flag)
            return false;
    return *typed == *flag;
}

const struct option_info *option_find(const char *flag)
{
    FOR_EACH_OPTION (option)
        if (spells(flag, option->flag))
            return option;
    return NULL;
}

const struct option_info *option_find_short(char letter)
{
    for (size_t i = 0; i < COUNT_OF(short_flags); i++)
        if (short_flags[i].letter == letter)
            return &option_table[short_flags[i].id];
    return NULL;
}

char option_short(const struct option_info *option)
{
    for (size_t i = 0; i < COUNT_OF(short_flags); i++)
        if (option == &option_table[short_flags[i].id])
            return short_flags[i].letter;
    return '\0';
}

/* A right key in a wrong section, or in none, is as near as a slip of two letters. */
static unsigned remoteness(const char *flag, const struct option_info *option)
{
    const char *dot = strrchr(flag, '.'), *key = option_key(option);
    unsigned whole = text_distance(flag, option->flag);
    unsigned by_key = 2 + 2 * text_distance(dot ? dot + 1 : flag, key ? key : option->flag);

    return text_after(option->flag, flag) ? LESSER(whole, 3) : LESSER(whole, by_key);
}

const struct option_info *option_nearest(const char *flag, bool file_only)
{
    const struct option_info *nearest = option_table;
    unsigned least = UINT_MAX;

    FOR_EACH_OPTION (option) {
        unsigned distance = remoteness(flag, option);

        if (distance < least && !option->fixed && (!file_only || option_key(option))) {
            least = distance;
            nearest = option;
        }
    }
    return nearest;
}

const char *option_key(const struct option_info *option)
{
    const char *dot = strchr(option->flag, '.');

    return dot && option != &option_table[OPTION_FOR_config_file] ? dot + 1 : NULL;
}

const char *option_section(const struct option_info *option, char out[OPTION_NAME_SIZE])
{
    text_format(out, OPTION_NAME_SIZE, "%.*s", (int)strcspn(option->flag, "."), option->flag);
    return out;
}

void settings_set_defaults(struct settings *settings)
{
    char fault[1];

    memset(settings, 0, sizeof(*settings));
    FOR_EACH_OPTION (option)
        (void)option_set(option, settings, option->initial, fault, sizeof(fault));
}
