#include "exporter/core/window.h"

#include "common/base.h"

static int64_t divide_up(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

struct window_shape window_shape(int64_t interval_ns, int64_t length_ns)
{
    int64_t ticks = GREATER(divide_up(length_ns, interval_ns), 1);
    int64_t per_bucket = divide_up(ticks, WINDOW_BUCKETS);

    return (struct window_shape){interval_ns, per_bucket, (int)divide_up(ticks, per_bucket)};
}

struct window_pair *window_advance(struct window *window, const struct window_shape *shape,
                                   int64_t elapsed_ns)
{
    /* A sample belongs to the tick that ends its interval, and may be taken a little after it. */
    int64_t tick = (elapsed_ns + shape->interval_ns * 3 / 4) / shape->interval_ns;
    int64_t bucket = divide_up(tick, shape->ticks_per_bucket);

    window->newest = GREATER(window->newest, bucket - shape->buckets);
    while (window->newest < bucket)
        window->buckets[++window->newest % shape->buckets] = (struct window_pair){0, 0};
    return &window->buckets[window->newest % shape->buckets];
}

struct window_pair window_sums(const struct window *window, const struct window_shape *shape)
{
    struct window_pair sums = {0, 0};

    for (int i = 0; i < shape->buckets; i++) {
        sums.first += window->buckets[i].first;
        sums.second += window->buckets[i].second;
    }
    return sums;
}

struct window_pair window_peaks(const struct window *window, const struct window_shape *shape)
{
    struct window_pair peaks = {0, 0};

    for (int i = 0; i < shape->buckets; i++) {
        peaks.first = GREATER(peaks.first, window->buckets[i].first);
        peaks.second = GREATER(peaks.second, window->buckets[i].second);
    }
    return peaks;
}
