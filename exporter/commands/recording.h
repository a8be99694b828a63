/* What record and trace share: choosing series, warming up, the steps and the output. */
#pragma once

#include <stdatomic.h>

#include "exporter/commands/columns.h"
#include "exporter/commands/readings.h"
#include "exporter/commands/session.h"
#include "exporter/commands/spool.h"

/* From one sample to the next. */
struct step {
    const struct snapshot *snapshot;
    int64_t monotonic_ns, wall_ns; /* of its end */
    int64_t length_ns;
};

/* The functions get the recording's context, on a sampling thread. */
struct recording_format {
    const char *default_metrics;
    const char *ending;
    /* Once the columns are fixed, and before the output is opened. Logs why it fails. */
    int (*begin)(void *context, const struct readings *readings);
    void (*step)(void *context, const struct step *step);
    /* After sampling has stopped. */
    void (*end)(void *context);
};

/* It starts zeroed, and must not move. */
struct recording {
    const struct recording_format *format;
    void *context;
    const struct timeline *timeline; /* optional; it brings the jobs and frames collectors */
    struct session session;
    struct columns columns;
    struct spool *spool;
    int64_t steps, missed_ticks;

    char **child;
    struct selection selection;
    struct readings readings; /* while warming up */
    atomic_int stage;
    int64_t warm_until_ns;
    unsigned warm_samples;
    int64_t origin_ns, first_ns, elapsed_ns, sampled_ns;
    int64_t stalled_ns;
    FILE *out;
};

/* Sets up, and runs for the duration or the child. Returns the status to exit with. */
int recording_run(struct recording *recording, const struct invocation *invocation);
/* False once nothing more is wanted. */
bool recording_goes_on(const struct recording *recording);
/* Whether a replay that reaches its end is to start again. */
bool recording_loops(const struct recording *recording);
