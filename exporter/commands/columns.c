#include "exporter/commands/columns.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "collectors/report.h"
#include "common/text.h"
#include "exporter/core/monitor.h"

static bool has_rows(const struct snapshot *snapshot, enum metric metric)
{
    return snapshot_find(snapshot, metric, NO_LABELS) != NULL;
}

/* The metric whose rows say which series there will be. */
static enum metric pattern_of(enum metric metric, const struct snapshot *snapshot)
{
    if (has_rows(snapshot, metric))
        return metric;
    if (metric == METRIC_ENGINE_SECONDS || metric == METRIC_ENGINE_RATIO)
        return METRIC_JOBS;
    return metric == METRIC_BUSY_PEAK ? METRIC_BUSY_RATIO : metric;
}

static bool awaits_first_frame(enum metric metric, const struct snapshot *snapshot)
{
    return metric == METRIC_FRAMES && !has_rows(snapshot, metric) &&
           !snapshot_find(snapshot, METRIC_COLLECTOR_PROBLEM,
                          LABELS(collector_table[COLLECTOR_FRAMES].name));
}

bool metric_is_available(enum metric metric, const struct snapshot *snapshot)
{
    const double *busy = snapshot_find(snapshot, METRIC_BUSY_SECONDS, NO_LABELS);

    if (metric_is_busy_time(metric) && !has_rows(snapshot, METRIC_JOBS) &&
        !(busy && isfinite(*busy)))
        return false;
    return has_rows(snapshot, pattern_of(metric, snapshot)) || awaits_first_frame(metric, snapshot);
}

static const char *label_name(enum metric metric, unsigned position)
{
    const char *names = metric_table[metric].labels;

    while (position-- > 0)
        names += strcspn(names, ",") + 1;
    return names;
}

static void append(char *name, const char *separator, const char *text, size_t length)
{
    size_t used = strlen(name);

    if (length > 0)
        (void)text_format(name + used, COLUMN_NAME_SIZE - used, "%s%.*s", used ? separator : "",
                          (int)length, text);
}

/* mali_gpu_bus_bytes_total{gpu="0",direction="read"} becomes gpu0.bus_bytes.read. */
static void name_column(struct column *column)
{
    const struct metric_info *info = &metric_table[column->metric];
    const char *stem = text_after(info->name, "mali_") ? info->name + strlen("mali_") : info->name;
    const char *end = stem + metric_stem_length(stem), *const *label = column->labels;
    size_t owner = strcspn(info->labels, ",");
    char name[COLUMN_NAME_SIZE] = "";

    if (owner > 0 && strncmp(stem, info->labels, owner) == 0 && stem[owner] == '_') {
        bool is_number = *label && !(*label)[strspn(*label, "0123456789")];

        append(name, "", stem, owner);
        if (is_number)
            append(name, "", *label, strlen(*label));
        label += is_number;
        stem = LESSER(stem + owner + 1, end);
    }
    append(name, ".", stem, (size_t)(end - stem));
    for (; *label; label++)
        append(name, ".", *label, strlen(*label));
    if (column->text_label >= 0) {
        const char *shown = label_name(column->metric, (unsigned)column->text_label);
        size_t length = strcspn(shown, ",");

        /* Not gpu0.governor.governor. */
        if ((size_t)(end - stem) < length || strncmp(end - length, shown, length) != 0)
            append(name, ".", shown, length);
    }
    (void)text_make_printable(column->name, sizeof(column->name), name);
}

/* An info metric's labels are its values, all but the one that says whose they are. */
static unsigned key_count(enum metric metric)
{
    if (metric_table[metric].type != TYPE_INFO)
        return metric_label_count(metric);
    return metric_is_per_gpu(metric) || metric == METRIC_CPU_INFO;
}

static struct column describe(enum metric metric, const struct snapshot *snapshot, unsigned row)
{
    enum metric_type type = metric_table[metric].type;
    struct column column = {.metric = metric,
                            .text_label = -1,
                            .is_total = type == TYPE_COUNTER || type == TYPE_HISTOGRAM};

    for (unsigned i = 0; snapshot && i < key_count(metric); i++)
        column.labels[i] = snapshot_label(snapshot, row, i);
    return column;
}

static int add_column(struct columns *columns, struct column column)
{
    struct column *grown = realloc(columns->items, (columns->count + 1) * sizeof(column));

    if (!grown)
        return -ENOMEM;
    name_column(&column);
    columns->items = grown;
    grown[columns->count++] = column;
    return 0;
}

static int add_metric(struct columns *columns, enum metric metric)
{
    const struct snapshot *first = &columns->first;
    enum metric pattern = pattern_of(metric, first);
    int error = 0;

    if (awaits_first_frame(metric, first))
        return add_column(columns, describe(metric, NULL, 0));
    FOR_EACH_ROW (row, first, pattern) {
        struct column column = describe(metric, first, row);

        if (error == 0 && metric_table[metric].type != TYPE_INFO)
            error = add_column(columns, column);
        for (unsigned i = key_count(metric); error == 0 && i < metric_label_count(metric); i++) {
            column.text_label = (int)i;
            error = add_column(columns, column);
        }
    }
    return error;
}

int columns_fix(struct columns *columns, const struct selection *selection,
                const struct snapshot *snapshot)
{
    int error = 0;

    columns->selection = *selection;
    columns->first = *snapshot;
    for (enum metric metric = 0; metric < METRIC_COUNT && error == 0; metric++)
        if (selection->wants[metric] && metric_is_available(metric, snapshot))
            error = add_metric(columns, metric);
    return error;
}

void columns_release(struct columns *columns)
{
    free(columns->items);
}

static int find_row(const struct snapshot *snapshot, enum metric metric, const char *const *labels,
                    unsigned likely)
{
    if (*labels && snapshot_row_is(snapshot, likely, metric) &&
        snapshot_row_matches(snapshot, likely, labels))
        return (int)likely;
    const double *value = snapshot_find(snapshot, metric, labels);
    return value ? (int)(value - snapshot->values) : -1;
}

static enum metric share_of(enum metric metric)
{
    return metric == METRIC_BUSY_SECONDS       ? METRIC_BUSY_RATIO
           : metric == METRIC_CAPACITY_SECONDS ? METRIC_CAPACITY_RATIO
           : metric == METRIC_ENGINE_SECONDS   ? METRIC_ENGINE_RATIO
                                               : METRIC_COUNT;
}

static void note_left_out(struct columns *columns, const struct snapshot *snapshot,
                          const bool *followed)
{
    for (unsigned row = 0; row < snapshot->header.row_count && !*columns->left_out; row++) {
        enum metric metric = snapshot->rows[row].metric;

        if (followed[row] || !columns->selection.wants[metric])
            continue;
        struct column late = describe(metric, snapshot, row);
        name_column(&late);
        memcpy(columns->left_out, late.name, sizeof(late.name));
    }
}

void columns_follow(struct columns *columns, const struct snapshot *snapshot)
{
    if (columns->is_bound && columns->layout == snapshot->header.layout)
        return;
    bool followed[SNAPSHOT_MAX_ROWS] = {false};
    unsigned likely = 0;

    columns->is_bound = true;
    columns->layout = snapshot->header.layout;
    for (struct column *c = columns->items; c < columns->items + columns->count; c++) {
        enum metric share = share_of(c->metric);

        c->row = find_row(snapshot, c->metric, c->labels, likely);
        c->share_row = share == METRIC_COUNT ? -1 : find_row(snapshot, share, c->labels, 0);
        if (c->row >= 0)
            followed[c->row] = true;
        likely = (unsigned)(c->row + 1);
    }
    note_left_out(columns, snapshot, followed);
}

double column_value(const struct column *column, const struct snapshot *snapshot)
{
    if (column->row < 0)
        return NAN;
    /* Busy time waits for its best source, and comes later with what that saw meanwhile. */
    if (column->share_row >= 0 && isnan(snapshot->values[column->share_row]))
        return STEP_POSTPONED;
    return snapshot->values[column->row];
}

const char *column_text(const struct column *column, const struct snapshot *snapshot)
{
    if (isnan(column_value(column, snapshot)))
        return NULL;
    const char *text =
        snapshot_label(snapshot, (unsigned)column->row, (unsigned)column->text_label);
    return *text ? text : NULL;
}
