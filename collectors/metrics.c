#include "collectors/metrics.h"

#include <string.h>

const struct collector_info collector_table[COLLECTOR_COUNT] = {
#define COLLECTOR(id, name, share, help) {name, share, help},
#include "collectors/collectors.def"
#undef COLLECTOR
};

const struct problem_info problem_table[PROBLEM_COUNT] = {
#define PROBLEM(id, reason, kind, meaning) {reason, KIND_##kind, meaning},
#include "collectors/problems.def"
#undef PROBLEM
};

const struct metric_info metric_table[METRIC_COUNT] = {
#define METRIC(id, collector, type, name, unit, labels, flags, help)                               \
    {name, unit, labels, help, TYPE_##type, COLLECTOR_##collector, flags},
#include "collectors/metrics.def"
#undef METRIC
};

unsigned metric_label_count(enum metric metric)
{
    const char *labels = metric_table[metric].labels;
    unsigned count = *labels != '\0';

    for (; *labels; labels++)
        count += *labels == ',';
    return count;
}

bool metric_is_per_gpu(enum metric metric)
{
    const char *labels = metric_table[metric].labels;

    return strncmp(labels, "gpu", 3) == 0 && (labels[3] == ',' || labels[3] == '\0');
}
