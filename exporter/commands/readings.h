/* Looking things up in snapshots, for commands. NaN and NULL stand for absent. */
#pragma once

#include "exporter/core/snapshot.h"

struct readings {
    struct snapshot metrics, private_rows;
};

/* A publisher whose context is a struct readings. */
void readings_keep(void *readings, const struct snapshot *metrics,
                   const struct snapshot *private_rows);

const struct snapshot *readings_holding(const struct readings *readings, enum metric metric);

/* Labels are LABELS(), with "gpu" included, and may stop early. */
double reading(const struct readings *readings, enum metric metric, const char *const *labels);
double reading_sum(const struct readings *readings, enum metric metric, const char *const *labels);
/* The label of that name in the first row that fits. */
const char *reading_label(const struct readings *readings, enum metric metric,
                          const char *const *labels, const char *name);

/* The words that go with a problem, or NULL if the collector does not have it. */
const char *reading_problem(const struct readings *readings, enum collector_id collector,
                            enum problem problem);
/* Logs each of a collector's problems as an error, to say why something cannot be had. */
void readings_log_problems(const struct readings *readings, enum collector_id collector);
