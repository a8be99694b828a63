/* Every series, with its total or window. This is the only place where totals are kept. */
#pragma once

#include "exporter/core/report.h"
#include "exporter/core/window.h"

/* Whoever reports. Its series stand for as long as they carry its latest stamp. */
struct feed {
    uint32_t stamp;
    int64_t taken_in, partial_in; /* the latest steps with a report, and with one that had a gap */
};

struct series {
    double value;
    double step_base; /* a total's value when this step began */
    const struct feed *feed;
    uint32_t stamp;
    uint16_t metric;
    uint16_t labels_size;
    bool known; /* false for a ratio of nothing */
    bool was_standing;
    int32_t row; /* in its snapshot, or negative */
    int64_t reported_ns;
    struct window *window;
    char labels[];
};

struct store {
    struct series **series; /* in the metric table's order, and then in order of arrival */
    size_t count, capacity;
    size_t sweep_at;
    unsigned epoch; /* changes when series are freed */
    struct window_shape shape;
    int64_t swept_ns;   /* the latest publication */
    int64_t regular_ns; /* after a pause, samples cover whole intervals again from then on */
    int64_t step;       /* counts the snapshots of a stepwise monitor from 1; otherwise 0 */
};

/* A store starts zeroed, and then needs this. Windows start again if their shape changes. */
void store_set_window(struct store *store, struct window_shape shape);
void store_release(struct store *store);

/* The report's series now stand, in place of those that the feed gave before. */
void store_take(struct store *store, struct feed *feed, struct report *report, int64_t elapsed_ns);
/* The feed's series no longer stand, and it may be freed. */
void store_withdraw(struct store *store, const struct feed *feed);
/* Frees series that are absent and hold no lasting total, once there are many. */
void store_sweep(struct store *store, int64_t elapsed_ns);

/* For a stepwise monitor: what a series gave in this step, and the start of the next. */
double store_step_value(const struct store *store, const struct series *series);
void store_next_step(struct store *store);

static inline bool series_stands(const struct store *store, const struct series *series)
{
    return series->feed && series->stamp == series->feed->stamp && (series->known || store->step);
}
