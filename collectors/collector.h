/* What a collector is. Timing, retries, staleness and status are the scheduler's business. */
#pragma once

#include <stdatomic.h>

#include "collectors/gpu/gpu.h"
#include "collectors/kernel/kernel.h"
#include "collectors/report.h"
#include "common/clock.h"
#include "exporter/config/settings.h"

/* A finished job. Times are kernel_now()'s; queued_ns and pid are 0 where they are not known. */
struct job_event {
    unsigned gpu;
    enum engine engine;
    int64_t queued_ns, started_ns, ended_ns;
    int pid;
    const char *app;
};

/* Single events, for the trace command. Called on collector threads. */
struct timeline {
    void (*job)(void *context, const struct job_event *job);
    void (*frame)(void *context, const char *display, int64_t time_ns);
    /* A replay starts again, and its clock goes back by this much. */
    void (*rewind)(void *context, int64_t back_ns);
    void *context;
};

/* What the service's main thread tells collectors while they run. */
struct service_state {
    atomic_bool counters_lent; /* a command wants the exclusive counters: let go of them */
    atomic_int http_pid;
    atomic_uint http_losses;  /* how often that process has died or been stopped */
    atomic_int runtime_error; /* why the snapshot is not in the runtime directory, or 0 */
    int64_t started_ns;       /* CLOCK_REALTIME */
};

/* It stays at one address, unchanged, from open until close. */
struct environment {
    struct kernel *kernel;
    const struct settings *settings;
    const struct gpu *gpu; /* for collectors that name drivers */
    const char *instance;  /* for those started by report_instance() */
    bool replay;           /* the kernel is a capture: touch nothing outside the seam */
    bool look_only;        /* doctor: change no switch and leave no file */
    const struct service_state *service; /* NULL in commands */
    const struct timeline *timeline;     /* NULL except in trace */
};

/*
 * The scheduler runs one task for each row of the registry: once, or once for each GPU if the
 * row names drivers. It gives the task `state_size` zeroed bytes, calls open and at once sample,
 * and then sample at every interval. When either returns a negative errno, the task's series
 * vanish, close is called, and all starts again after a pause. The problem that is then shown is
 * the one given to report_problem(), or else follows from the errno.
 */
struct collector {
    enum collector_id id; /* several rows can share one */
    unsigned drivers;     /* a set of enum gpu_driver */
    int64_t min_period_ns;
    bool may_block; /* slow by nature, as I2C is: it gets its own thread from the start */
    size_t state_size;
    int (*open)(void *state, const struct environment *env, struct report *report); /* optional */
    int (*sample)(void *state, const struct environment *env, struct report *report);
    void (*close)(void *state, const struct environment *env); /* optional; also if open failed */
};

/* Ends with NULL. Within a pass, tasks run in the order in which they came to be. */
extern const struct collector *const collector_registry[];
