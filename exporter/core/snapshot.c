#include "exporter/core/snapshot.h"

#include <string.h>

#include "common/clock.h"

const char *snapshot_label(const struct snapshot *snapshot, unsigned row, unsigned position)
{
    const char *label = snapshot->labels + snapshot->rows[row].labels;

    while (position-- > 0)
        label += strlen(label) + 1;
    return label;
}

unsigned snapshot_first_row(const struct snapshot *snapshot, enum metric metric)
{
    unsigned low = 0, high = snapshot->header.row_count;

    while (low < high) {
        unsigned middle = (low + high) / 2;

        if (snapshot->rows[middle].metric < metric)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool snapshot_row_is(const struct snapshot *snapshot, unsigned row, enum metric metric)
{
    return row < snapshot->header.row_count && snapshot->rows[row].metric == metric;
}

bool snapshot_row_matches(const struct snapshot *snapshot, unsigned row, const char *const *labels)
{
    const char *label = snapshot_label(snapshot, row, 0);

    for (; labels && *labels; labels++, label += strlen(label) + 1)
        if (strcmp(label, *labels) != 0)
            return false;
    return true;
}

const double *snapshot_find(const struct snapshot *snapshot, enum metric metric,
                            const char *const *labels)
{
    FOR_EACH_ROW (row, snapshot, metric) {
        if (snapshot_row_matches(snapshot, row, labels))
            return &snapshot->values[row];
    }
    return NULL;
}

void snapshot_copy(struct snapshot *to, const struct snapshot *from)
{
    const struct snapshot_header *header = &from->header;

    if (to->header.layout != header->layout) {
        memcpy(to->rows, from->rows, header->row_count * sizeof(*from->rows));
        memcpy(to->labels, from->labels, header->label_bytes);
    }
    memcpy(to->values, from->values, header->row_count * sizeof(*from->values));
    to->header = *header;
}

int64_t snapshot_fresh_until(const struct snapshot *snapshot)
{
    const struct snapshot_header *header = &snapshot->header;

    return header->published_ns ? header->published_ns + longest_silence(header->interval_ns) : 0;
}

bool snapshot_is_stale(const struct snapshot *snapshot, int64_t monotonic_ns)
{
    return monotonic_ns > snapshot_fresh_until(snapshot);
}
