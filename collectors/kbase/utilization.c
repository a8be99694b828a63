/*
 * Busy time from the totals that kbase keeps for its clock governor. Reading does not bring them
 * up to date: the governor's polls do, and on a job manager each job. So they can lag or stand
 * still, and only time that the driver has accounted for is reported.
 */
#include <errno.h>

#include "collectors/collector.h"
#include "collectors/devfreq/runtime_pm.h"
#include "collectors/kbase/debugfs.h"

#define UNIT_NS INT64_C(256)
/* Governors poll every 100 ms or sooner. Within this, totals count as up to date. */
#define USUAL_LAG (250 * MILLISECOND)
/* The totals wrap after this, so they are read sooner, however long the interval. */
#define WRAP ((INT64_C(1) << 32) * UNIT_NS)

struct utilization {
    struct source *file;
    char folder[KERNEL_PATH_SIZE];
    struct runtime_pm power;
    bool started;
    struct kbase_utilization totals;
    int64_t read_ns;
    int64_t accounted_ns; /* where the totals end */
    int64_t carried_ns;   /* busy time that came too late for its span */
};

static int open_utilization(void *state, const struct environment *env, struct report *report)
{
    struct utilization *utilization = state;
    int error = kbase_debugfs_open(env->kernel, env->gpu, "dvfs_utilization", SOURCE_ATTRIBUTE,
                                   &utilization->file, utilization->folder);

    if (error < 0)
        return report_errno(report, error, "%s/dvfs_utilization", utilization->folder);
    (void)runtime_pm_open(&utilization->power, env->kernel, env->gpu->path);
    return 0;
}

/* The totals have moved, so their last update came after the previous reading. */
static int64_t accounted_until(struct utilization *utilization, int64_t moved_ns, int64_t now_ns)
{
    int64_t until_ns = GREATER(utilization->accounted_ns + moved_ns, utilization->read_ns);

    if (now_ns - until_ns <= USUAL_LAG || runtime_pm_state(&utilization->power) == POWER_OFF)
        return now_ns;
    return until_ns;
}

static void report_movement(struct utilization *utilization, int64_t busy_ns, int64_t idle_ns,
                            int64_t now_ns, struct report *report)
{
    struct busy_span span = {.from_ns = utilization->accounted_ns};

    span.to_ns = accounted_until(utilization, busy_ns + idle_ns, now_ns);
    busy_ns += utilization->carried_ns;
    /* After a standstill the work is what ended it, and must not be spread over all that time. */
    if (utilization->read_ns - span.from_ns > 2 * SECOND)
        span.from_ns = GREATER(span.from_ns, LESSER(utilization->read_ns, span.to_ns - busy_ns));

    int64_t counted_ns = LESSER(busy_ns, span.to_ns - span.from_ns);
    utilization->carried_ns = LESSER(busy_ns - counted_ns, USUAL_LAG);
    utilization->accounted_ns = span.to_ns;
    span.busy[ENGINE_ANY] = to_seconds(counted_ns);
    report_busy(report, BUSY_DRIVER, &span);
}

static int sample_utilization(void *state, const struct environment *env, struct report *report)
{
    struct utilization *utilization = state;
    struct kbase_utilization totals;
    char text[128];
    ssize_t length = source_read(utilization->file, text, sizeof(text));
    int error = length < 0 ? (int)length : kbase_parse_utilization(text, &totals);

    (void)env;
    if (error < 0)
        return report_errno(report, error, "%s/dvfs_utilization", utilization->folder);

    int64_t now_ns = source_time(utilization->file);
    int64_t busy_ns = (uint32_t)(totals.busy - utilization->totals.busy) * UNIT_NS;
    int64_t idle_ns = (uint32_t)(totals.idle - utilization->totals.idle) * UNIT_NS;

    if (!utilization->started || now_ns - utilization->read_ns >= WRAP - USUAL_LAG ||
        !increase_fits(busy_ns, now_ns - utilization->accounted_ns)) {
        utilization->accounted_ns = now_ns;
        utilization->carried_ns = 0;
    } else if (busy_ns + idle_ns > 0) {
        report_movement(utilization, busy_ns, idle_ns, now_ns, report);
    } else if (runtime_pm_state(&utilization->power) == POWER_OFF) {
        utilization->accounted_ns = now_ns;
    }
    utilization->started = true;
    utilization->totals = totals;
    utilization->read_ns = now_ns;
    report_sample_within(report, WRAP * 9 / 10);
    return 0;
}

static void close_utilization(void *state, const struct environment *env)
{
    struct utilization *utilization = state;

    (void)env;
    source_close(&utilization->file);
    runtime_pm_close(&utilization->power);
}

extern const struct collector kbase_utilization_collector;
const struct collector kbase_utilization_collector = {
    .id = COLLECTOR_JOBS,
    .drivers = GPU_KBASE,
    .state_size = sizeof(struct utilization),
    .open = open_utilization,
    .sample = sample_utilization,
    .close = close_utilization,
};
