#include "exporter/commands/readings.h"

#include <math.h>
#include <string.h>

#include "collectors/report.h"
#include "common/log.h"

void readings_keep(void *readings, const struct snapshot *metrics,
                   const struct snapshot *private_rows)
{
    snapshot_copy(&((struct readings *)readings)->metrics, metrics);
    snapshot_copy(&((struct readings *)readings)->private_rows, private_rows);
}

const struct snapshot *readings_holding(const struct readings *readings, enum metric metric)
{
    return metric_table[metric].flags & METRIC_PRIVATE ? &readings->private_rows
                                                       : &readings->metrics;
}

double reading(const struct readings *readings, enum metric metric, const char *const *labels)
{
    const double *value = snapshot_find(readings_holding(readings, metric), metric, labels);

    return value ? *value : NAN;
}

double reading_sum(const struct readings *readings, enum metric metric, const char *const *labels)
{
    const struct snapshot *snapshot = readings_holding(readings, metric);
    double sum = NAN;

    FOR_EACH_ROW (row, snapshot, metric)
        if (snapshot_row_matches(snapshot, row, labels))
            sum = (isnan(sum) ? 0 : sum) + snapshot->values[row];
    return sum;
}

const char *reading_label(const struct readings *readings, enum metric metric,
                          const char *const *labels, const char *name)
{
    const struct snapshot *snapshot = readings_holding(readings, metric);
    const double *value = snapshot_find(snapshot, metric, labels);
    const char *names = metric_table[metric].labels;

    for (unsigned position = 0; value && *names; position++) {
        size_t length = strcspn(names, ",");

        if (length == strlen(name) && strncmp(names, name, length) == 0)
            return snapshot_label(snapshot, (unsigned)(value - snapshot->values), position);
        names += length + (names[length] == ',');
    }
    return NULL;
}

const char *reading_problem(const struct readings *readings, enum collector_id collector,
                            enum problem problem)
{
    return reading_label(readings, METRIC_PROBLEM_DETAIL,
                         LABELS(collector_table[collector].name, problem_table[problem].reason),
                         "detail");
}

void readings_log_problems(const struct readings *readings, enum collector_id collector)
{
    for (enum problem problem = 0; problem < PROBLEM_COUNT; problem++) {
        const char *detail = reading_problem(readings, collector, problem);

        if (detail)
            log_error("%s%s%s%s", problem_table[problem].meaning, *detail ? " (" : "", detail,
                      *detail ? ")" : "");
    }
}
