/* The table of options, and values to and from text. Flags, the file and help all go by it. */
#pragma once

#include <stddef.h>

#include "exporter/config/settings.h"

#define OPTION_NAME_SIZE 64
#define OPTION_VALUE_SIZE sizeof(((struct settings *)NULL)->hwcnt_raw)

enum option_type {
    OPTION_SWITCH,
    OPTION_DURATION,
    OPTION_CHOICE,
    OPTION_SET,
    OPTION_TEXT,
    OPTION_LIST,
};

enum option_id {
#define OPTION(type, field, ...) OPTION_FOR_##field,
#include "exporter/config/options.def"
#undef OPTION
    FIRST_COLLECTOR_OPTION,
    OPTION_COUNT = FIRST_COLLECTOR_OPTION + COLLECTOR_COUNT
};

struct option_info {
    enum option_type type;
    bool fixed; /* a collector that cannot be switched off */
    const char *flag, *initial, *limits, *help;
    size_t offset, size; /* of the field in struct settings */
};
extern const struct option_info option_table[OPTION_COUNT];

#define FOR_EACH_OPTION(option)                                                                    \
    for (const struct option_info *(option) = option_table;                                        \
         (option) < option_table + OPTION_COUNT; (option)++)

/* Letter case does not matter, and '_' stands for '-'. NULL if there is none. */
const struct option_info *option_find(const char *flag);
const struct option_info *option_find_short(char letter);
/* The one that was most likely meant. */
const struct option_info *option_nearest(const char *flag, bool file_only);

/* Its one-letter flag, or 0. */
char option_short(const struct option_info *option);
/* Its key in the configuration file, which follows the section and a dot; NULL if it has none. */
const char *option_key(const struct option_info *option);
/* Its section in that file. Returns `out`. */
const char *option_section(const struct option_info *option, char out[OPTION_NAME_SIZE]);

/* On failure the settings are unchanged, and `fault` quotes the value and says what is wrong. */
int option_set(const struct option_info *option, struct settings *settings, const char *value,
               char *fault, size_t size);
/* The value as text that option_set() takes. */
void option_get(const struct option_info *option, const struct settings *settings,
                char out[OPTION_VALUE_SIZE]);
