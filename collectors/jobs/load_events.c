/*
 * Each event gives the busy and total time of a window, which began at the governor's previous
 * look or when the GPU woke. No event tells of the last window before the GPU sleeps, or of one
 * that a change of limits cut short, so the windows are checked against the powered time.
 */
#include "collectors/jobs/load_events.h"

#include <errno.h>
#include <stdlib.h>

#include "collectors/devfreq/runtime_pm.h"
#include "collectors/trace/trace.h"
#include "common/text.h"

#define EVENT_NAME "devfreq/devfreq_monitor"
#define RING_SIZE ((size_t)32 * 1024)
/* simple_ondemand divides both times by 128, in place, once they reach 2^24 ns. */
#define SCALE 128
#define SCALED_FROM_NS (INT64_C(1) << 24)
/* The event follows the change of clock, which can take some time. */
#define EVENT_DELAY (50 * MILLISECOND)
/* All three drivers begin with this polling period, and sleep after no less. */
#define USUAL_PERIOD (50 * MILLISECOND)

enum anchor {
    UNANCHORED, /* a window of unknown age may be open */
    FROM_EVENT,
    FROM_SLEEP
};

/* What is known of the time that is not reported yet. */
struct stretch {
    enum anchor anchor;
    int64_t from_ns, latest_ns;
    int64_t busy_ns, seen_ns, powered_ns;
    unsigned gaps; /* windows that did not follow straight on */
    bool slept;
};

struct load_events {
    struct trace *trace;
    struct trace_event event;
    const struct trace_field *busy, *total, *polling;
    struct runtime_pm power;
    int64_t period_ns, sleep_delay_ns;
    int64_t silent_ns; /* powered time since the last event */
    bool missed_work;  /* and none has been seen since */
    struct stretch stretch;
};

static void begin_stretch(struct load_events *state, enum anchor anchor, int64_t time_ns)
{
    state->stretch = (struct stretch){
        .anchor = anchor, .from_ns = time_ns, .latest_ns = time_ns, .slept = anchor == FROM_SLEEP};
}

static void on_record(void *context, const struct trace_record *record)
{
    struct load_events *state = context;
    struct stretch *stretch = &state->stretch;
    int64_t total = (int64_t)LESSER(trace_number(record->data, state->total), UINT32_MAX);
    int64_t busy = (int64_t)LESSER(trace_number(record->data, state->busy), UINT32_MAX);
    int64_t elapsed_ns = record->time_ns - stretch->latest_ns;
    int64_t longest_ns, unit;

    state->period_ns = (uint32_t)trace_number(record->data, state->polling) * MILLISECOND;
    state->silent_ns = 0;
    longest_ns = LESSER(elapsed_ns + EVENT_DELAY, 2 * state->period_ns + 4 * EVENT_DELAY);
    unit = total * SCALE >= SCALED_FROM_NS && total * SCALE <= longest_ns ? SCALE : 1;
    if (stretch->anchor == UNANCHORED || total * unit > longest_ns || busy > total) {
        begin_stretch(state, FROM_EVENT, record->time_ns);
        return;
    }
    stretch->busy_ns += busy * unit;
    stretch->seen_ns += total * unit;
    stretch->gaps += elapsed_ns > total * unit + MILLISECOND;
    stretch->latest_ns = record->time_ns;
}

/*
 * The window before a sleep is idle if the GPU waits at least a period before it sleeps. Powered
 * time beyond one such window for each gap is time that nobody saw.
 */
static bool unseen_time_was_idle(const struct load_events *state)
{
    const struct stretch *stretch = &state->stretch;
    unsigned windows = stretch->seen_ns > 0 ? stretch->gaps + 1 : stretch->anchor == FROM_EVENT;

    if (stretch->powered_ns == 0 && stretch->seen_ns == 0 && stretch->anchor == FROM_SLEEP)
        return true;
    return state->period_ns <= state->sleep_delay_ns && windows > 0 &&
           stretch->powered_ns - stretch->seen_ns <= windows * (state->period_ns * 3 / 2);
}

static void end_stretch(struct load_events *state, struct report *report, enum anchor next,
                        int64_t to_ns)
{
    struct stretch ended = state->stretch;
    struct busy_span span = {.from_ns = ended.from_ns, .to_ns = to_ns};
    bool known = ended.anchor != UNANCHORED && (!ended.slept || unseen_time_was_idle(state));
    int64_t length_ns = to_ns - ended.from_ns, extra_ns = ended.seen_ns - length_ns;

    begin_stretch(state, next, to_ns);
    if (ended.anchor != UNANCHORED && (!known || ended.seen_ns > 0))
        state->missed_work = !known;
    /* A source that sees the sleep but not the work must not pass for one that measures. */
    if (!known || state->missed_work || length_ns <= 0)
        return;
    /* With the GPU awake throughout, only the time of the windows is covered. */
    if (!ended.slept && extra_ns < -5 * MILLISECOND)
        span.from_ns = to_ns - ended.seen_ns;
    /* After a late event the windows are longer than the stretch. The rest goes to the next. */
    if (extra_ns > 0) {
        state->stretch.seen_ns = LESSER(extra_ns, EVENT_DELAY);
        state->stretch.busy_ns = (int64_t)((double)ended.busy_ns * (double)state->stretch.seen_ns /
                                           (double)ended.seen_ns);
    }
    span.busy[ENGINE_ANY] = to_seconds(ended.busy_ns - state->stretch.busy_ns);
    report_busy(report, BUSY_DEVFREQ_MONITOR, &span);
}

int load_events_sample(struct load_events *events, struct report *report)
{
    struct stretch *stretch = &events->stretch;
    struct power_span power;
    struct trace_span span;
    int error;

    (void)runtime_pm_read(&events->power, &power);
    events->silent_ns += power.powered_ns;
    error = trace_drain(events->trace, report, on_record, events, &span);
    if (error < 0)
        return error;
    stretch->powered_ns += power.measured ? power.powered_ns : span.to_ns - span.from_ns;
    stretch->slept |= power.measured && !power.on_throughout;

    if (span.complete_ns < span.to_ns)
        begin_stretch(events, UNANCHORED, span.to_ns);
    else if (power.state == POWER_OFF)
        end_stretch(events, report, FROM_SLEEP, span.to_ns);
    else if (stretch->latest_ns > stretch->from_ns)
        end_stretch(events, report, FROM_EVENT, stretch->latest_ns);
    if (events->silent_ns > 2 * events->period_ns + SECOND)
        report_problem(report, PROBLEM_NOT_POLLED, "no %s while the GPU is powered", EVENT_NAME);
    return 0;
}

static int find_event(struct load_events *state, const struct environment *env,
                      struct report *report)
{
    const struct trace_format *format = &state->event.format;
    char device[128];
    ssize_t length = kernel_list(env->kernel, device, sizeof(device), "%s/devfreq", env->gpu->path);
    int error;

    if (length <= 0)
        return report_errno(report, length < 0 ? (int)length : -ENOENT, "%s/devfreq",
                            env->gpu->path);
    error = trace_event_find(env->kernel, EVENT_NAME, &state->event);
    if (error < 0)
        return trace_report_missing(report, error, EVENT_NAME);
    state->busy = trace_format_field(format, "busy_time");
    state->total = trace_format_field(format, "total_time");
    state->polling = trace_format_field(format, "polling_ms");
    if (!state->busy || !state->total || !state->polling)
        return trace_report_missing(report, -EBADMSG, EVENT_NAME);
    (void)text_format(state->event.filter, sizeof(state->event.filter), "dev_name == \"%s\"",
                      device);
    return 0;
}

static int start(struct load_events *state, const struct environment *env, struct report *report)
{
    int64_t delay_ms = 0;
    char name[16];
    int error = find_event(state, env, report);

    if (error < 0)
        return error;
    (void)kernel_read_number(env->kernel, &delay_ms, "%s/power/autosuspend_delay_ms",
                             env->gpu->path);
    state->sleep_delay_ns = (int32_t)delay_ms * MILLISECOND;
    state->period_ns = USUAL_PERIOD;
    (void)runtime_pm_open(&state->power, env->kernel, env->gpu->path);
    (void)text_format(name, sizeof(name), "load%u", env->gpu->index);
    return trace_open(env->kernel, report, name, &state->event, 1, RING_SIZE, &state->trace);
}

int load_events_open(const struct environment *env, struct report *report,
                     struct load_events **events)
{
    struct load_events *state = calloc(1, sizeof(*state));
    int error = state ? start(state, env, report) : -ENOMEM;

    if (error < 0) {
        load_events_close(state);
        return error;
    }
    *events = state;
    return 0;
}

void load_events_close(struct load_events *events)
{
    if (!events)
        return;
    trace_close(&events->trace);
    runtime_pm_close(&events->power);
    free(events);
}
