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
    struct cache_reading first, last;
};

/* Takes a zeroed struct, which must be closed even if this fails. */
int caches_open(struct caches *caches, struct kernel *kernel);
void caches_close(struct caches *caches);
/* Two readings make a stretch. Returns 1 if this one differs from the one before. */
int caches_read(struct caches *caches, struct kernel *kernel);
/* Begins a stretch at the latest reading, and at this time. */
void caches_begin(struct caches *caches, int64_t time_ns);
/* Ends it at the latest reading, and begins the next. False if the caches were idle in it. */
bool caches_count(struct caches *caches, struct unit_estimate *estimate);
