/* Everything that is published at one tick, as rows of metric, labels and value. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "collectors/metrics.h"

#define SNAPSHOT_MAX_ROWS 2048
#define SNAPSHOT_LABEL_BYTES (96 * 1024)

struct snapshot_header {
    uint32_t tick;   /* changes with every snapshot */
    uint32_t layout; /* changes only when the rows or their labels do */
    uint32_t row_count;
    uint32_t label_bytes;
    uint32_t missed_ticks; /* since the snapshot before */
    uint32_t flushed;      /* it was asked for, and not due at a tick */
    int64_t published_ns;  /* the real CLOCK_MONOTONIC */
    int64_t wall_ns;       /* CLOCK_REALTIME */
    int64_t sampled_ns;    /* kernel_now(), which goes back when a replay starts again */
    int64_t elapsed_ns;    /* since sampling began; it never goes back */
    int64_t interval_ns;
};

struct snapshot_row {
    uint32_t metric;
    uint32_t labels; /* an offset: one terminated string of valid UTF-8 for each label */
};

/* Rows are in the order of the metric table. Values are finite, and no series is there twice. */
struct snapshot {
    struct snapshot_header header;
    double values[SNAPSHOT_MAX_ROWS];
    struct snapshot_row rows[SNAPSHOT_MAX_ROWS];
    char labels[SNAPSHOT_LABEL_BYTES];
};

/* The value of a row's label, by its position in the metric table. */
const char *snapshot_label(const struct snapshot *snapshot, unsigned row, unsigned position);
/* The first row of a metric. Its rows last for as long as snapshot_row_is() holds. */
unsigned snapshot_first_row(const struct snapshot *snapshot, enum metric metric);
bool snapshot_row_is(const struct snapshot *snapshot, unsigned row, enum metric metric);
/* Whether the row's labels, "gpu" included, start with these LABELS(). */
bool snapshot_row_matches(const struct snapshot *snapshot, unsigned row, const char *const *labels);
/* The value of the first row that matches, or NULL. */
const double *snapshot_find(const struct snapshot *snapshot, enum metric metric,
                            const char *const *labels);
/* Copies only the parts in use, and the rows only if the layout has changed. */
void snapshot_copy(struct snapshot *to, const struct snapshot *from);
/* After this CLOCK_MONOTONIC time so many ticks are missing that it must not be served. */
int64_t snapshot_fresh_until(const struct snapshot *snapshot);
bool snapshot_is_stale(const struct snapshot *snapshot, int64_t monotonic_ns);

#define FOR_EACH_ROW(row, snapshot, metric)                                                        \
    for (unsigned(row) = snapshot_first_row(snapshot, metric);                                     \
         snapshot_row_is(snapshot, row, metric); (row)++)
