/* Resets, timeouts and faults. No Mali driver has a counter or a tracepoint for them, only logs. */
#include <errno.h>

#include "collectors/collector.h"
#include "collectors/health/messages.h"
#include "collectors/trace/twin.h"

#define LOG_PATH "/dev/kmsg"
/* The kernel refuses to read a record into less than it needs. */
#define RECORD_SIZE 8192
/* A flood of messages is caught up with in further samples. */
#define RECORDS_PER_SAMPLE 2000
#define ONE_RESET_US 1000000

static const struct total {
    enum incident incident;
    enum metric metric;
    const char *kind;
} totals[] = {
    {INCIDENT_RESET, METRIC_RESETS, NULL},
    {INCIDENT_TIMEOUT, METRIC_JOB_TIMEOUTS, NULL},
    {INCIDENT_JOB_FAULT, METRIC_FAULTS, "job"},
    {INCIDENT_PAGE_FAULT, METRIC_FAULTS, "page"},
    {INCIDENT_DEVICE_FAULT, METRIC_FAULTS, "device"},
};

struct health {
    struct source *log;
    struct log_filter filter;
    unsigned shown;
    uint64_t reset_us; /* when the last reset was logged or asked for */
};

static int open_health(void *opaque, const struct environment *env, struct report *report)
{
    struct health *state = opaque;
    int error = source_open(env->kernel, &state->log, SOURCE_LOG, LOG_PATH);

    if (error < 0)
        return report_errno(report, error, LOG_PATH);
    state->filter = (struct log_filter){env->gpu->driver, env->gpu->device,
                                        !gpu_has_twin(env->kernel, env->gpu)};
    state->shown = messages_incidents(&state->filter);
    if (state->shown & INCIDENT_RESET_ASKED)
        state->shown |= INCIDENT_RESET;
    source_set_scrubber(state->log, messages_scrub, &state->filter);
    return 0;
}

static void count(struct health *state, struct log_entry entry, unsigned *counts)
{
    bool reset_is_recent = state->reset_us && entry.time_us - state->reset_us < ONE_RESET_US;

    if ((entry.incidents & INCIDENT_RESET_ASKED) && !reset_is_recent)
        entry.incidents |= INCIDENT_RESET;
    if (entry.incidents & INCIDENT_RESET)
        state->reset_us = entry.time_us;
    for (size_t i = 0; i < COUNT_OF(totals); i++)
        counts[i] += (entry.incidents & totals[i].incident) != 0;
}

static int read_log(struct health *state, struct report *report, unsigned *counts)
{
    char record[RECORD_SIZE];

    for (unsigned i = 0; i < RECORDS_PER_SAMPLE; i++) {
        ssize_t size = source_read_bytes(state->log, record, sizeof(record));

        if (size == -EPIPE)
            report_problem(report, PROBLEM_LOST_RECORDS, "the kernel's log was overwritten");
        else if (size <= 0)
            return (int)size;
        else
            count(state, messages_parse(&state->filter, record, (size_t)size), counts);
    }
    report_sample_within(report, SECOND);
    return 0;
}

static int sample_health(void *opaque, const struct environment *env, struct report *report)
{
    struct health *state = opaque;
    unsigned counts[COUNT_OF(totals)] = {0};
    int error = read_log(state, report, counts);

    (void)env;
    if (error < 0)
        return report_errno(report, error, LOG_PATH);
    for (size_t i = 0; i < COUNT_OF(totals); i++)
        if (state->shown & totals[i].incident)
            report_increase(report, totals[i].metric,
                            totals[i].kind ? LABELS(totals[i].kind) : NO_LABELS, counts[i]);
    return 0;
}

static void close_health(void *opaque, const struct environment *env)
{
    struct health *state = opaque;

    (void)env;
    source_close(&state->log);
}

const struct collector health_collector = {
    .id = COLLECTOR_HEALTH,
    .drivers = GPU_PANFROST | GPU_PANTHOR | GPU_LIMA | GPU_KBASE | GPU_UTGARD,
    .min_period_ns = 5 * SECOND,
    .state_size = sizeof(struct health),
    .open = open_health,
    .sample = sample_health,
    .close = close_health,
};
