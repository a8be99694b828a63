/* The two things that stat can print. */
#pragma once

#include <stdio.h>

#include "exporter/commands/readings.h"

struct stat_run {
    char **child; /* or NULL */
    int status;
};

/* The readings are those at the end of a session whose window covered all of it. */
void stat_print_totals(FILE *out, const struct readings *readings, const struct stat_run *run);
void stat_print_totals_as_json(FILE *out, const struct readings *readings,
                               const struct stat_run *run);

/* False, and nothing is printed, if no GPU has counters that the tables know. */
bool stat_list_counters(FILE *out, const struct readings *readings, bool as_json);
