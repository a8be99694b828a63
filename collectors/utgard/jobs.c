/*
 * Utgard's jobs collector: job events from a profiling build of the driver, or else sampling.
 * The utilization_* files are never read. On most builds they exist and stay 0 under any load.
 */
#include <errno.h>
#include <limits.h>

#include "collectors/apps/process.h"
#include "collectors/jobs/tracker.h"
#include "collectors/utgard/events.h"
#include "collectors/utgard/sampler.h"

/* By default the driver stops a job after 5 s. */
#define LONGEST_JOB (6 * SECOND)

struct core {
    bool working;
    uint64_t job; /* its latest. They are numbered from 1 in the order of their starts. */
    uint32_t pid, tid;
};

struct jobs {
    struct sampler *sampler;
    struct core_events events;
    struct job_tracker *tracker;
    bool confined; /* the driver's pids would name the wrong processes */
    uint64_t jobs_started;
    struct core cores[UTGARD_CORES];
};

static struct job_key key_of(uint64_t job)
{
    return (struct job_key){.low = job};
}

static bool is_working(const struct jobs *jobs, const struct core *core)
{
    return core->working && job_is_running(jobs->tracker, key_of(core->job));
}

/* A fragment job is split over the cores. This is the one of the same thread that a core joins. */
static uint64_t job_to_join(const struct jobs *jobs, const struct core_event *event)
{
    for (unsigned i = 1; event->core > 0 && i < UTGARD_CORES; i++) {
        const struct core *other = &jobs->cores[i];

        if (other->job > jobs->cores[event->core].job && other->pid == event->pid &&
            other->tid == event->tid && is_working(jobs, other))
            return other->job;
    }
    return 0;
}

static void on_start(struct jobs *jobs, const struct core_event *event, int64_t time_ns)
{
    struct core *core = &jobs->cores[event->core];

    if (is_working(jobs, core))
        job_tracker_forget(jobs->tracker, time_ns);
    uint64_t job = job_to_join(jobs, event);
    if (!job) {
        job = ++jobs->jobs_started;
        job_started(jobs->tracker, key_of(job), time_ns,
                    event->core == 0 ? ENGINE_VERTEX : ENGINE_FRAGMENT,
                    jobs->confined || event->pid > INT_MAX ? 0 : (int)event->pid);
    }
    *core = (struct core){.working = true, .job = job, .pid = event->pid, .tid = event->tid};
}

static void on_stop(struct jobs *jobs, struct core *core, int64_t time_ns)
{
    uint64_t job = is_working(jobs, core) ? core->job : 0;

    core->working = false;
    for (unsigned i = 0; job && i < UTGARD_CORES; i++)
        if (jobs->cores[i].working && jobs->cores[i].job == job)
            return;
    job_ended(jobs->tracker, key_of(job), time_ns);
}

static void on_record(void *context, const struct trace_record *record)
{
    struct jobs *jobs = context;
    struct core_event event;

    if (!core_events_decode(&jobs->events, record->data, &event))
        return;
    if (event.is_start)
        on_start(jobs, &event, record->time_ns);
    else
        on_stop(jobs, &jobs->cores[event.core], record->time_ns);
}

static int open_jobs(void *state, const struct environment *env, struct report *report)
{
    static const struct job_rules rules = {
        .engines = ENGINE_BIT(ENGINE_VERTEX) | ENGINE_BIT(ENGINE_FRAGMENT),
        .longest_ns = LONGEST_JOB,
    };
    struct jobs *jobs = state;
    unsigned sources = env->settings->gpu_busy_sources;
    int error = core_events_open(&jobs->events, env, report, "utgard-jobs");

    if (error == 0) {
        jobs->confined = process_is_confined(env->kernel);
        error = job_tracker_new(env, &rules, &jobs->tracker);
    }
    if ((error == 0 && sources & 1U << BUSY_JOBS) ||
        (error < 0 && !core_events_are_denied(error)) || !(sources & 1U << BUSY_SAMPLING))
        return error;
    return sampler_open(env, report, &jobs->sampler);
}

static int sample_jobs(void *state, const struct environment *env, struct report *report)
{
    struct jobs *jobs = state;
    int error = 0;

    (void)env;
    if (jobs->tracker)
        error = job_tracker_sample(jobs->tracker, jobs->events.trace, report, on_record, jobs);
    return error == 0 && jobs->sampler ? sampler_sample(jobs->sampler, report) : error;
}

static void close_jobs(void *state, const struct environment *env)
{
    struct jobs *jobs = state;

    (void)env;
    sampler_close(jobs->sampler);
    job_tracker_free(jobs->tracker);
    trace_close(&jobs->events.trace);
}

extern const struct collector utgard_jobs_collector;
const struct collector utgard_jobs_collector = {
    .id = COLLECTOR_JOBS,
    .drivers = GPU_UTGARD,
    .state_size = sizeof(struct jobs),
    .open = open_jobs,
    .sample = sample_jobs,
    .close = close_jobs,
};
