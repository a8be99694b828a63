/* The jobs collector of the mainline drivers. It reads only the better of its two sources. */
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
    if (error == -ENOENT)
        error = load_events_open(env, report, &state->load);
    return error;
}

static int sample_jobs(void *opaque, const struct environment *env, struct report *report)
{
    struct drm_jobs *state = opaque;

    (void)env;
    if (state->jobs)
        return scheduler_events_sample(state->jobs, report);
    return load_events_sample(state->load, report);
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
