/* The jobs collector of the mainline drivers. It reads devfreq only in place of job events. */
#include <errno.h>

#include "collectors/jobs/load_events.h"
#include "collectors/jobs/scheduler_events.h"

struct drm_jobs {
    struct scheduler_events *jobs;
    struct load_events *load;
};

static int open_jobs(void *opaque, const struct environment *env, struct report *report)
{
    struct drm_jobs *state = opaque;
    int error = -ENOENT;

    if (env->gpu->driver != GPU_PANTHOR)
        error = scheduler_events_open(env, report, &state->jobs);
    if (error < 0 && error != -ENOENT)
        return error;
    /* Job events that may not give busy time still give the totals and the applications. */
    if (!state->jobs || !(env->settings->gpu_busy_sources & 1U << BUSY_JOBS))
        error = load_events_open(env, report, &state->load);
    return state->jobs ? 0 : error;
}

static int sample_jobs(void *opaque, const struct environment *env, struct report *report)
{
    struct drm_jobs *state = opaque;
    int error = state->jobs ? scheduler_events_sample(state->jobs, report) : 0;

    (void)env;
    return error == 0 && state->load ? load_events_sample(state->load, report) : error;
}

static void close_jobs(void *opaque, const struct environment *env)
{
    struct drm_jobs *state = opaque;

    (void)env;
    scheduler_events_close(state->jobs);
    load_events_close(state->load);
}

const struct collector drm_jobs_collector = {
    .id = COLLECTOR_JOBS,
    .drivers = GPU_PANFROST | GPU_LIMA | GPU_PANTHOR,
    .state_size = sizeof(struct drm_jobs),
    .open = open_jobs,
    .sample = sample_jobs,
    .close = close_jobs,
};
