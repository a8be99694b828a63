/* Collectors, their scheduler and the aggregation as one thing, for the service and commands. */
#pragma once

#include <math.h>

#include "collectors/collector.h"
#include "exporter/core/snapshot.h"

struct monitor;

/* Runs on a sampling thread, and sampling waits for it. The snapshots last until it returns. */
typedef void publisher(void *context, const struct snapshot *metrics,
                       const struct snapshot *private_rows);

struct monitor_plan {
    struct environment env; /* the settings are copied; the monitor comes to own the kernel */
    const struct collector *const *collectors; /* NULL for the registry */
    publisher *publish;
    void *context;
    /*
     * Each snapshot tells only of the step since the one before: a total is what was counted in it,
     * and a rate gauge covers it. A series without a value keeps its row, as NaN or STEP_POSTPONED.
     * A flush starts the ticks anew.
     */
    bool stepwise;
};

/* The total was not read in this step. Its next value includes the step. */
#define STEP_POSTPONED (-INFINITY)

int monitor_new(const struct monitor_plan *plan, struct monitor **monitor);

/* Starts the threads, and returns once baselines are taken and the first snapshot is published. */
int monitor_start(struct monitor *monitor);
/* Samples everything now and publishes. It does not wait long for a stuck collector. */
void monitor_flush(struct monitor *monitor);
/* Starts every collector anew with other settings. The totals go on. */
int monitor_reconfigure(struct monitor *monitor, const struct settings *settings);

/* In place of monitor_start(): one pass on this thread. Returns when the next is due. */
int64_t monitor_step(struct monitor *monitor);

/* Closes the collectors and publishes no more. One that is stuck is left behind. Accepts NULL. */
void monitor_free(struct monitor *monitor);
