/* The options table, written out for people. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

enum help_format {
    HELP_TEXT,
    HELP_CONFIG,   /* a configuration file with every default, commented out */
    HELP_MAN,      /* the manual page's list of options, in roff */
    HELP_MARKDOWN, /* the table in docs/configuration.md */
};

bool help_format_find(const char *name, enum help_format *format);
void config_print_options(FILE *out, enum help_format format);

/* The options part of --help. */
void config_print_help(FILE *out);
