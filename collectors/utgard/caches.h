/* The two running counters of each L2 cache. Reading them never wakes the GPU. */
#pragma once

#include "collectors/utgard/selection.h"

struct cache_reading {
    int64_t time_ns;
    int64_t selected[2 * MOST_CACHES], values[2 * MOST_CACHES];
};

struct caches {
    unsigned count;
    struct source *selected[2 * MOST_CACHES], *values[2 * MOST_CACHES];
    struct cache_reading last;
};

/* Takes a zeroed struct, which must be closed even if this fails. */
int caches_open(struct caches *caches, struct kernel *kernel);
void caches_close(struct caches *caches);
/* After a change of selection, which zeroes the counters. */
int caches_take_baseline(struct caches *caches, struct kernel *kernel);
/* Adds the time since the last reading to the estimate. Returns 1 if anything was counted in it. */
int caches_count(struct caches *caches, struct kernel *kernel, struct unit_estimate *estimate);
