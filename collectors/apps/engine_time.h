/* Turns one client's running totals from fdinfo into time on each engine. */
#pragma once

#include "collectors/apps/fdinfo.h"

struct engine_total {
    char name[sizeof(((struct fdinfo_engine *)NULL)->name)];
    uint64_t busy, clock; /* nanoseconds, or cycles and the total that they are a part of */
};

struct engine_totals {
    unsigned count;
    struct engine_total totals[FDINFO_MAX_ENGINES];
};

struct engine_time {
    unsigned engines; /* ENGINE_BITs of those that are known */
    bool inexact;     /* not the work since the last reading: a baseline, or a total gone wrong */
    double seconds[ENGINE_COUNT];
};

struct engine_rules {
    int64_t elapsed_ns; /* the longest that the work can have taken */
    bool from_zero;     /* a total that was not there last time began at zero in that time */
    bool wraps;         /* panthor */
};

void engine_time_advance(struct engine_totals *totals, const struct fdinfo *info,
                         const struct engine_rules *rules, struct engine_time *time);
