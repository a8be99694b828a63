/* The inside of a report, which one thread fills and then hands to the aggregation. */
#pragma once

#include <stddef.h>

#include "collectors/gpu/gpu.h"
#include "collectors/report.h"

#define PROBLEM_DETAIL_SIZE 200
#define MAX_REPORTED_SPANS 4

struct series;

enum entry_kind {
    ENTRY_INCREASE,
    ENTRY_OWN_TOTAL,
    ENTRY_LEVEL,
    ENTRY_RATIO,
    ENTRY_SHARE
};

struct entry {
    uint16_t metric;
    uint8_t kind : 7;
    uint8_t withheld : 1;
    uint8_t gpu;
    uint32_t labels; /* an offset into the report's labels, as the collector gave them */
    const void *constant_labels; /* the collector's array, if it promised not to change it */
    double value, denominator;
    struct series *series; /* the store's note of where this went last time */
};

/* An array that keeps its memory from one sample to the next. */
struct pile {
    void *items;
    size_t count, capacity;
};

struct noted_problem {
    enum problem problem;
    bool from_open, is_new, seen;
    char detail[PROBLEM_DETAIL_SIZE];
};

struct instance {
    const struct collector *collector;
    char name[KERNEL_PATH_SIZE];
};

struct report {
    bool is_baseline; /* the first sample after open */
    unsigned gpu;
    bool published, withholding, labels_are_constant;

    /* Entries past `reported` are last sample's, kept so that the same again needs no look-up. */
    struct pile entries, labels;
    size_t reported;
    unsigned store_epoch;

    struct pile problems, instances, gpus, usages;
    bool unchanged, out_of_memory, has_gpus, has_clients, has_clock, has_observed;
    int64_t within_ns, after_ns;

    unsigned span_count;
    struct {
        enum busy_source source;
        struct busy_span span;
    } spans[MAX_REPORTED_SPANS];
    double mean_hertz, top_hertz;
    int64_t observed_from_ns, observed_to_ns;
    enum client_source client_source;
    double client_seconds;
};

/* A report starts zeroed, and is used again for every sample. */
void report_begin(struct report *report, bool published);
/* Marks the problems reported so far as lasting until the collector is closed. */
void report_keep_problems(struct report *report);
/* Drops the problems that this sample did not repeat; `lasting` ones too unless that is true. */
void report_settle_problems(struct report *report, bool keep_lasting);
/* Whether the sample missed some of what happened since the one before. */
bool report_is_partial(const struct report *report);
void report_release(struct report *report);
