#include "collectors/jobs/scheduler_events.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "collectors/trace/twin.h"
#include "common/text.h"

/* About a thousand jobs. */
#define RING_SIZE ((size_t)256 * 1024)

enum {
    QUEUED,
    RUN,
    DONE,
    /*
     * Where the run event does not name the engine, the driver's own fence does, which it makes
     * next on the same thread. lima's events would too, but they keep its module from unloading.
     */
    FENCE_MADE,
    EVENT_COUNT
};

static const char *const event_names[][FENCE_MADE] = {
    {"gpu_scheduler/drm_sched_job_queue", "gpu_scheduler/drm_sched_job_run",
     "gpu_scheduler/drm_sched_job_done"},
    {"gpu_scheduler/drm_sched_job", "gpu_scheduler/drm_run_job",
     "gpu_scheduler/drm_sched_process_job"},
};
#define FENCE_MADE_NAME "dma_fence/dma_fence_init"

/* The names of the drivers' schedulers and of their fences' timelines. */
static const struct queue {
    const char *name;
    enum gpu_driver driver;
    enum engine engine;
} queues[] = {
    {"panfrost-js-0", GPU_PANFROST, ENGINE_FRAGMENT},
    {"panfrost-js-1", GPU_PANFROST, ENGINE_VERTEX_COMPUTE},
    {"panfrost-js-2", GPU_PANFROST, ENGINE_COMPUTE},
    {"fragment", GPU_PANFROST, ENGINE_FRAGMENT},
    {"vertex-tiler", GPU_PANFROST, ENGINE_VERTEX_COMPUTE},
    {"compute-only", GPU_PANFROST, ENGINE_COMPUTE},
    {"pp", GPU_LIMA, ENGINE_FRAGMENT},
    {"gp", GPU_LIMA, ENGINE_VERTEX},
};

/* A job that a thread is handing to a driver. */
struct handover {
    bool open;
    int tid;
    struct job_key key;
};

struct scheduler_events {
    const struct gpu *gpu;
    struct trace *trace;
    struct job_tracker *tracker;
    struct trace_event events[EVENT_COUNT];
    unsigned event_count;
    /* A job is known by its fence: by context and number, or by address in older kernels. */
    const struct trace_field *key_high[FENCE_MADE], *key_low[FENCE_MADE];
    const struct trace_field *ring, *device, *timeline;
    struct handover handovers[8];
    unsigned next_handover;
};

static const struct queue *find_queue(const struct gpu *gpu, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(queues); i++)
        if (queues[i].driver == gpu->driver && strcmp(queues[i].name, name) == 0)
            return &queues[i];
    return NULL;
}

static struct handover *find_handover(struct scheduler_events *state, int tid)
{
    for (size_t i = 0; i < COUNT_OF(state->handovers); i++)
        if (state->handovers[i].open && state->handovers[i].tid == tid)
            return &state->handovers[i];
    return NULL;
}

static struct handover *spare_handover(struct scheduler_events *state)
{
    for (size_t i = 0; i < COUNT_OF(state->handovers); i++)
        if (!state->handovers[i].open)
            return &state->handovers[i];
    return &state->handovers[state->next_handover++ % COUNT_OF(state->handovers)];
}

static void on_run(struct scheduler_events *state, const struct trace_record *record,
                   struct job_key key)
{
    bool ours = !state->device ||
                strcmp(trace_string(record->data, state->device), state->gpu->device) == 0;
    const struct queue *queue = find_queue(state->gpu, trace_string(record->data, state->ring));
    struct handover *handover = find_handover(state, record->tid);

    if (handover)
        handover->open = false;
    if (ours && queue) {
        job_started(state->tracker, key, record->time_ns, queue->engine, 0);
        return;
    }
    job_expected(state->tracker, key, record->time_ns);
    if (ours)
        *spare_handover(state) = (struct handover){true, record->tid, key};
}

static void on_fence_made(struct scheduler_events *state, const struct trace_record *record)
{
    const struct queue *queue = find_queue(state->gpu, trace_string(record->data, state->timeline));
    struct handover *handover = find_handover(state, record->tid);

    if (!queue || !handover)
        return;
    handover->open = false;
    job_started(state->tracker, handover->key, record->time_ns, queue->engine, 0);
}

/* A cancelled job gets no fence, and the thread's next one may be from a reset. */
static void on_done(struct scheduler_events *state, const struct trace_record *record,
                    struct job_key key)
{
    for (size_t i = 0; i < COUNT_OF(state->handovers); i++)
        if (state->handovers[i].key.low == key.low && state->handovers[i].key.high == key.high)
            state->handovers[i].open = false;
    job_ended(state->tracker, key, record->time_ns);
}

static void on_record(void *context, const struct trace_record *record)
{
    struct scheduler_events *state = context;
    ptrdiff_t kind = record->event - state->events;
    struct job_key key;

    if (kind == FENCE_MADE) {
        on_fence_made(state, record);
        return;
    }
    key.high = trace_number(record->data, state->key_high[kind]);
    key.low = trace_number(record->data, state->key_low[kind]);
    if (kind == QUEUED)
        job_queued(state->tracker, key, record->time_ns, record->pid);
    else if (kind == RUN)
        on_run(state, record, key);
    else
        on_done(state, record, key);
}

static int find_job_events(struct scheduler_events *state, struct kernel *kernel,
                           const char *const *names)
{
    for (unsigned kind = QUEUED; kind <= DONE; kind++) {
        struct trace_event *event = &state->events[kind];
        int error = trace_event_find(kernel, names[kind], event);

        if (error < 0)
            return error;
        event->wants_task = kind != DONE;
        state->key_high[kind] = trace_format_field(&event->format, "fence_context");
        state->key_low[kind] =
            trace_format_field(&event->format, state->key_high[kind] ? "fence_seqno" : "fence");
        if (!state->key_low[kind])
            return -EBADMSG;
    }
    state->ring = trace_format_field(&state->events[RUN].format, "name");
    state->device = trace_format_field(&state->events[RUN].format, "dev");
    state->event_count = FENCE_MADE;
    return 0;
}

static int find_fence_event(struct scheduler_events *state, struct kernel *kernel)
{
    struct trace_event *event = &state->events[FENCE_MADE];
    int error = trace_event_find(kernel, FENCE_MADE_NAME, event);

    if (error < 0)
        return error;
    event->wants_task = true;
    (void)text_format(event->filter, sizeof(event->filter), "driver == \"%s\"",
                      state->gpu->driver == GPU_LIMA ? "lima" : "panfrost");
    state->timeline = trace_format_field(&event->format, "timeline");
    state->event_count = EVENT_COUNT;
    return state->timeline ? 0 : -EBADMSG;
}

/* Only the queued event can be filtered: we must see every run event to know each done event. */
static int find_events(struct scheduler_events *state, struct kernel *kernel, struct report *report)
{
    struct trace_event *queued = &state->events[QUEUED];
    int error = find_job_events(state, kernel, event_names[0]);
    bool ring_is_text;

    /* Without the privilege to look into debugfs, a missing event there is not ENOENT. */
    if (error < 0)
        error = find_job_events(state, kernel, event_names[1]);
    if (error < 0)
        return trace_report_missing(report, error, event_names[1][RUN]);
    ring_is_text = state->ring && state->ring->kind == FIELD_IS_STRING;
    if (state->device)
        (void)text_format(queued->filter, sizeof(queued->filter), "dev == \"%s\"",
                          state->gpu->device);
    else if (ring_is_text)
        (void)text_copy(queued->filter, sizeof(queued->filter),
                        state->gpu->driver == GPU_LIMA ? "name == \"gp\" || name == \"pp\""
                                                       : "name == \"pan_js\"");
    if (state->gpu->driver == GPU_LIMA && ring_is_text)
        return 0;
    error = find_fence_event(state, kernel);
    return error < 0 ? trace_report_missing(report, error, FENCE_MADE_NAME) : 0;
}

/* The drivers' job timeouts, and some time for the reset. */
static struct job_rules rules_for(const struct environment *env)
{
    struct job_rules rules = {.engines = ENGINE_BIT(ENGINE_FRAGMENT), .in_turn = true};
    int64_t timeout_ms = 0;

    if (env->gpu->driver == GPU_PANFROST) {
        rules.engines |= ENGINE_BIT(ENGINE_VERTEX_COMPUTE);
        rules.longest_ns = 900 * MILLISECOND;
        return rules;
    }
    (void)kernel_read_number(env->kernel, &timeout_ms,
                             "/sys/module/lima/parameters/sched_timeout_ms");
    if (timeout_ms <= 0 || timeout_ms > INT32_MAX)
        timeout_ms = 10000;
    rules.engines |= ENGINE_BIT(ENGINE_VERTEX);
    rules.longest_ns = timeout_ms * MILLISECOND + SECOND;
    return rules;
}

static int start(struct scheduler_events *state, const struct environment *env,
                 struct report *report)
{
    struct job_rules rules = rules_for(env);
    char name[16];
    int error = find_events(state, env->kernel, report);

    if (error < 0)
        return error;
    if (!state->device && gpu_has_twin(env->kernel, env->gpu)) {
        report_problem(report, PROBLEM_AMBIGUOUS,
                       "job events do not say which %s GPU they are from", env->gpu->driver_name);
        return -ENOENT;
    }
    (void)text_format(name, sizeof(name), "jobs%u", env->gpu->index);
    error = trace_open(env->kernel, report, name, state->events, state->event_count, RING_SIZE,
                       &state->trace);
    return error < 0 ? error : job_tracker_new(env, &rules, &state->tracker);
}

int scheduler_events_open(const struct environment *env, struct report *report,
                          struct scheduler_events **events)
{
    struct scheduler_events *state = calloc(1, sizeof(*state));
    int error;

    if (!state)
        return -ENOMEM;
    state->gpu = env->gpu;
    error = start(state, env, report);
    if (error < 0) {
        scheduler_events_close(state);
        return error;
    }
    *events = state;
    return 0;
}

int scheduler_events_sample(struct scheduler_events *events, struct report *report)
{
    return job_tracker_sample(events->tracker, events->trace, report, on_record, events);
}

void scheduler_events_close(struct scheduler_events *events)
{
    if (!events)
        return;
    trace_close(&events->trace);
    job_tracker_free(events->tracker);
    free(events);
}
