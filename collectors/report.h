/*
 * What a collector says about one sample. A series is served for as long as each sample reports
 * it, so what is unknown is simply not reported. Totals are kept while their series is absent.
 * Reporting the same series in the same order as last time is fastest.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "collectors/metrics.h"
#include "common/base.h"

struct collector;
struct gpu;
struct report;

/* Label values in the table's order, without "gpu". Any bytes will do: they are repaired. */
#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define NO_LABELS NULL

/* Adds to a total. The first reading of a running total is a baseline: report 0 for it. */
void report_increase(struct report *report, enum metric metric, const char *const *labels,
                     double increase);
/* For a total that began at zero with this process. It only ever moves the series up. */
void report_own_total(struct report *report, enum metric metric, const char *const *labels,
                      double total);
/* Sets a gauge, or an info metric to 1. */
void report_level(struct report *report, enum metric metric, const char *const *labels,
                  double level);
/*
 * A rate gauge: the sum of the numerators over the sum of the denominators in the sampling window,
 * absent while the latter is 0. For a rate, the denominator is the seconds covered.
 */
void report_ratio(struct report *report, enum metric metric, const char *const *labels,
                  double numerator, double denominator);
/* The same for a part of a whole, which is never shown as more than 1. */
void report_share(struct report *report, enum metric metric, const char *const *labels, double part,
                  double whole);
/*
 * While this is on, the collector promises that a labels array at the same address as last time has
 * the same values. It spares comparing them, which matters with hundreds of series at 1 kHz.
 */
void report_labels_are_constant(struct report *report, bool constant);
/* While this is on, what is reported is counted but not served. */
void report_withhold(struct report *report, bool withhold);

/*
 * Something is missing. It shows until a sample no longer reports it (one from open lasts until
 * close), and is logged when it appears. The detail is for people: name the file or the call.
 */
void report_problem(struct report *report, enum problem problem, const char *detail, ...)
    PRINTF_LIKE(3);
/* The same, with the problem that fits a negative errno, which is returned. */
int report_errno(struct report *report, int error, const char *detail, ...) PRINTF_LIKE(3);

/* False in the extra samples that the next two ask for, which are not published. */
bool report_is_published(const struct report *report);
/* Asks for the next sample within this time, on a division of the interval that others share. */
void report_sample_within(struct report *report, int64_t ns);
/* Asks for an extra sample after exactly this time, at the cost of a wake-up of its own. */
void report_sample_after(struct report *report, int64_t ns);
/* In place of reporting anything: the series, problems and instances of last time still stand. */
void report_unchanged(struct report *report);

/*
 * Keeps a task of another collector running for as long as each sample reports it, so that one
 * sensor that hangs loses only itself. It inherits the GPU, and finds the name in env->instance.
 */
void report_instance(struct report *report, const struct collector *collector, const char *name);
/* For discovery alone. */
void report_select_gpu(struct report *report, unsigned index);
void report_gpus(struct report *report, const struct gpu *gpus, unsigned count);

enum engine {
    ENGINE_ANY,
    ENGINE_FRAGMENT,
    ENGINE_VERTEX,
    ENGINE_COMPUTE,
    ENGINE_VERTEX_COMPUTE,
    /* Other makers' GPUs. */
    ENGINE_RENDER,
    ENGINE_COPY,
    ENGINE_VIDEO,
    ENGINE_COUNT
};
extern const char *const engine_names[ENGINE_COUNT];
#define ENGINE_BIT(engine) (1U << (engine))

/* Best first. Each stretch of time is taken from the best source that covers it. */
enum busy_source {
    BUSY_JOBS,
    BUSY_DRIVER, /* the driver's own busy totals */
    BUSY_DEVFREQ_MONITOR,
    BUSY_CYCLES, /* given in cycles, and divided by the mean clock */
    BUSY_FDINFO,
    BUSY_LOAD_FILE,
    BUSY_SAMPLING,
    BUSY_SUSPENDED, /* the GPU was powered off throughout, so it was idle */
    BUSY_SOURCE_COUNT
};

/* Work in a stretch of kernel_now() time that the source saw whole, idle time included. */
struct busy_span {
    int64_t from_ns, to_ns;
    unsigned engines;          /* ENGINE_BITs of the engines that it tells apart, if any */
    double busy[ENGINE_COUNT]; /* seconds; ENGINE_ANY is the GPU as a whole, and always given */
};

void report_busy(struct report *report, enum busy_source source, const struct busy_span *span);
/* The GPU's mean clock while powered in this sample (else the clock that is set), and its top. */
void report_clock(struct report *report, double mean_hertz, double top_hertz);
/* The time that the hardware counters covered; an empty stretch while they are not held. */
void report_observed(struct report *report, int64_t from_ns, int64_t to_ns);

/* Best first. Each GPU's time by application comes from the best source that gives any. */
enum client_source {
    CLIENTS_FROM_JOBS,
    /* fdinfo, or a vendor driver's memory table. Its times include a job's wait behind another. */
    CLIENTS_FROM_DRIVER,
    CLIENT_SOURCE_COUNT
};

struct process {
    int pid;
    uint64_t start_ticks; /* tells it from an earlier process with the same pid */
    char app[32];
    char service[64];
    double cpu_seconds; /* its running total; negative if unknown */
};

/* One process's use of the GPU since the previous sample. */
struct client_usage {
    struct process process;
    unsigned clients; /* how many times it has the GPU open; 0 if unknown or gone */
    unsigned engines; /* ENGINE_BITs of the entries of busy_seconds that are known */
    double busy_seconds[ENGINE_COUNT];
    double memory_bytes; /* negative if unknown */
};

/* All the users that this source knows, which may be none, and the time that they cover. */
void report_clients(struct report *report, enum client_source source,
                    const struct client_usage *usages, unsigned count, double seconds);
