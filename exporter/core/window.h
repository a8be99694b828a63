/* Sums and peaks over the recent past, in a few buckets whatever the interval. */
#pragma once

#include <stdint.h>

#define WINDOW_BUCKETS 15

struct window_shape {
    int64_t interval_ns;
    int64_t ticks_per_bucket;
    int buckets;
};

/* It starts zeroed. */
struct window {
    int64_t newest; /* the number of the latest bucket */
    struct window_pair {
        double first, second;
    } buckets[WINDOW_BUCKETS];
};

struct window_shape window_shape(int64_t interval_ns, int64_t length_ns);
/* The bucket for a sample taken at this time since the start. Older ones drop out. */
struct window_pair *window_advance(struct window *window, const struct window_shape *shape,
                                   int64_t elapsed_ns);
struct window_pair window_sums(const struct window *window, const struct window_shape *shape);
struct window_pair window_peaks(const struct window *window, const struct window_shape *shape);
