/* The metrics that record and trace are to follow, chosen by name. */
#pragma once

#include "collectors/metrics.h"

enum want {
    UNWANTED,
    WANTED_IF_THERE, /* one of the defaults */
    DEMANDED,
};

struct selection {
    enum want wants[METRIC_COUNT];
};

/* Adds a list of names, in which "default" stands for those of `defaults`. Logs why it fails. */
int selection_add(struct selection *selection, const char *list, const char *defaults);
bool selection_has_busy_time(const struct selection *selection);
bool selection_needs(const struct selection *selection, enum collector_id id);
/* Whether the collector can give its busy time where there are no job events. */
bool selection_can_fall_back_on(const struct selection *selection, enum collector_id id);

bool metric_is_busy_time(enum metric metric);
/* Without "_total", which a row's count is not, or "_info". */
int metric_stem_length(const char *name);
