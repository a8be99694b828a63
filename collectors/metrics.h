/* The vocabulary that collectors, the aggregation and every output share. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The most series that are served, not counting those that an option asks for. */
#define SERIES_BUDGET 500
#define MAX_LABELS 8

enum collector_id {
#define COLLECTOR(id, ...) COLLECTOR_##id,
#include "collectors/collectors.def"
#undef COLLECTOR
    COLLECTOR_COUNT
};
#define FIRST_OPTIONAL_COLLECTOR COLLECTOR_HWCNT

struct collector_info {
    const char *name;
    unsigned share;
    const char *help;
};
extern const struct collector_info collector_table[COLLECTOR_COUNT];

enum problem {
#define PROBLEM(id, ...) PROBLEM_##id,
#include "collectors/problems.def"
#undef PROBLEM
    PROBLEM_COUNT
};

enum problem_kind {
    KIND_LACKING,
    KIND_DORMANT,
    KIND_BROKEN
};

struct problem_info {
    const char *reason;
    enum problem_kind kind;
    const char *meaning;
};
extern const struct problem_info problem_table[PROBLEM_COUNT];

enum metric {
#define METRIC(id, ...) METRIC_##id,
#include "collectors/metrics.def"
#undef METRIC
    METRIC_COUNT
};

enum metric_type {
    TYPE_COUNTER,
    TYPE_GAUGE,
    TYPE_INFO,
    /*
     * Totals whose last label is "le". For each set of the other labels, report the cumulative
     * buckets in rising order, "+Inf", and then HISTOGRAM_COUNT and HISTOGRAM_SUM in its place.
     */
    TYPE_HISTOGRAM,
};
#define HISTOGRAM_COUNT "_count"
#define HISTOGRAM_SUM "_sum"

enum metric_flag {
    METRIC_PRIVATE = 1 << 0,    /* only for commands: it never reaches the HTTP process */
    METRIC_ON_REQUEST = 1 << 1, /* asked for by an option, and so outside the budget */
    METRIC_TRANSIENT = 1 << 2,  /* a total that is forgotten once it has long been absent */
};

struct metric_info {
    const char *name; /* as in the Prometheus text format */
    const char *unit;
    const char *labels; /* separated by commas; a label with an empty value is left out */
    const char *help;
    enum metric_type type;
    enum collector_id collector;
    unsigned flags;
};
extern const struct metric_info metric_table[METRIC_COUNT];

unsigned metric_label_count(enum metric metric);
bool metric_is_per_gpu(enum metric metric);
