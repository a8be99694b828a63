/* The series that record and trace follow, fixed before the first row. */
#pragma once

#include <stddef.h>

#include "exporter/commands/selection.h"
#include "exporter/core/snapshot.h"

#define COLUMN_NAME_SIZE 256

/* Whether the snapshot shows that the metric can be had, even if it has no value just now. */
bool metric_is_available(enum metric metric, const struct snapshot *snapshot);

struct column {
    char name[COLUMN_NAME_SIZE];
    enum metric metric;
    const char *labels[MAX_LABELS + 1]; /* the first series that starts with these */
    int text_label;                     /* of an info metric, the label to show; else negative */
    bool is_total;
    int row;       /* in the latest snapshot, or negative */
    int share_row; /* for busy time, the row of its ratio */
};

struct columns {
    struct column *items;
    size_t count;
    char left_out[COLUMN_NAME_SIZE]; /* the first chosen series that came too late, if any */
    struct selection selection;
    bool is_bound;
    uint32_t layout;
    struct snapshot first; /* holds the labels */
};

/* The struct starts zeroed. */
int columns_fix(struct columns *columns, const struct selection *selection,
                const struct snapshot *snapshot);
void columns_release(struct columns *columns);
/* Finds each column's row in a later snapshot. */
void columns_follow(struct columns *columns, const struct snapshot *snapshot);

/* NaN if unknown, or STEP_POSTPONED. */
double column_value(const struct column *column, const struct snapshot *snapshot);
/* NULL if unknown. */
const char *column_text(const struct column *column, const struct snapshot *snapshot);
