#include "exporter/core/layout.h"

#include <string.h>

/* A metric is served whole or not at all, since a sum over part of it would be wrong. */
struct admission {
    unsigned rows[METRIC_COUNT], bytes[METRIC_COUNT];
    bool admitted[METRIC_COUNT];
    unsigned by_collector[COLLECTOR_COUNT], budgeted;
    unsigned rows_used[2], bytes_used[2]; /* of the public and the private snapshot */
};

enum round {
    WITHIN_SHARES,
    FROM_WHAT_IS_LEFT,
    OUTSIDE_THE_BUDGET
};

static bool is_private(unsigned metric)
{
    return metric_table[metric].flags & METRIC_PRIVATE;
}

static bool may_enter(const struct admission *admission, unsigned metric, enum round round)
{
    const struct metric_info *info = &metric_table[metric];
    unsigned rows = admission->rows[metric];

    if (info->flags & (METRIC_PRIVATE | METRIC_ON_REQUEST))
        return round == OUTSIDE_THE_BUDGET;
    if (round == WITHIN_SHARES)
        return admission->by_collector[info->collector] + rows <=
               collector_table[info->collector].share;
    return admission->budgeted + rows <= SERIES_BUDGET;
}

static void admit(struct admission *admission, enum round round)
{
    for (unsigned metric = 0; metric < METRIC_COUNT; metric++) {
        unsigned rows = admission->rows[metric], bytes = admission->bytes[metric];
        bool side = is_private(metric);

        if (admission->admitted[metric] || !may_enter(admission, metric, round) ||
            admission->rows_used[side] + rows > SNAPSHOT_MAX_ROWS ||
            admission->bytes_used[side] + bytes > SNAPSHOT_LABEL_BYTES)
            continue;
        admission->admitted[metric] = true;
        admission->rows_used[side] += rows;
        admission->bytes_used[side] += bytes;
        if (round != OUTSIDE_THE_BUDGET) {
            admission->by_collector[metric_table[metric].collector] += rows;
            admission->budgeted += rows;
        }
    }
}

static double value_of(const struct store *store, const struct series *series)
{
    return store->step ? store_step_value(store, series) : series->value;
}

static void add_row(struct snapshot *snapshot, struct series *series, double value)
{
    struct snapshot_header *header = &snapshot->header;
    uint32_t row = header->row_count++;

    snapshot->rows[row] = (struct snapshot_row){series->metric, header->label_bytes};
    snapshot->values[row] = value;
    memcpy(snapshot->labels + header->label_bytes, series->labels, series->labels_size);
    header->label_bytes += series->labels_size;
    series->row = (int32_t)row;
}

static unsigned lay_out(struct store *store, struct snapshot *snapshots[2], const bool changed[2])
{
    struct admission admission = {0};
    unsigned over_limit = 0;

    for (size_t i = 0; i < store->count; i++) {
        const struct series *series = store->series[i];

        admission.rows[series->metric] += series->was_standing;
        admission.bytes[series->metric] += series->was_standing ? series->labels_size : 0;
    }
    admit(&admission, WITHIN_SHARES);
    admit(&admission, FROM_WHAT_IS_LEFT);
    admit(&admission, OUTSIDE_THE_BUDGET);
    for (int side = 0; side < 2; side++) {
        snapshots[side]->header.layout += changed[side];
        snapshots[side]->header.row_count = snapshots[side]->header.label_bytes = 0;
    }
    for (size_t i = 0; i < store->count; i++) {
        struct series *series = store->series[i];

        series->row = -1;
        if (series->was_standing && admission.admitted[series->metric])
            add_row(snapshots[is_private(series->metric)], series, value_of(store, series));
        else if (series->was_standing)
            over_limit |= 1U << metric_table[series->metric].collector;
    }
    return over_limit;
}

void layout_update(struct store *store, struct snapshot *metrics, struct snapshot *private_rows,
                   unsigned *over_limit)
{
    struct snapshot *snapshots[2] = {metrics, private_rows};
    bool changed[2] = {false, false};

    for (size_t i = 0; i < store->count; i++) {
        struct series *series = store->series[i];

        if (series_stands(store, series) != series->was_standing) {
            series->was_standing = !series->was_standing;
            changed[is_private(series->metric)] = true;
        } else if (series->row >= 0) {
            snapshots[is_private(series->metric)]->values[series->row] = value_of(store, series);
        }
    }
    if (changed[0] || changed[1])
        *over_limit = lay_out(store, snapshots, changed);
}
