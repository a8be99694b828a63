/* Utgard's hwcnt collector: the L2 caches on any build, and the GP and PPs on a profiling one. */
#include <errno.h>

#include "collectors/utgard/caches.h"
#include "collectors/utgard/events.h"
#include "collectors/utgard/jitter.h"
#include "collectors/utgard/parse.h"

/* Means. An idle GPU is read once a second, so the turn in which it wakes is like any other. */
#define SERVICE_TURN SECOND
#define COMMAND_TURN (200 * MILLISECOND)
/* After this many turns without work, each pair of the L2 has found none. */
#define IDLE_TURNS 3
#define RETRY_PERIOD (8 * SECOND)

struct unit {
    unsigned instances; /* 0 if it cannot be read on this build */
    int error;          /* why it is not held */
    struct selection selection;
    struct unit_estimate estimate;
};

struct counters {
    struct caches caches;
    struct core_events events;
    struct unit units[UNIT_COUNT];
    int64_t started_ns[UTGARD_CORES]; /* 0 unless the core is known to be working */
    unsigned turn, turns_left;
    int64_t sampled_ns, turn_ends_ns, retry_ns;
};

static bool is_held(const struct unit *unit)
{
    return unit->selection.count > 0;
}

static bool holds_any(const struct counters *counters)
{
    return is_held(&counters->units[UNIT_L2]) || is_held(&counters->units[UNIT_GP]) ||
           is_held(&counters->units[UNIT_PP]);
}

static bool holds_all(const struct counters *counters)
{
    return !counters->units[UNIT_L2].error && !counters->units[UNIT_GP].error &&
           !counters->units[UNIT_PP].error;
}

/* The turns end at a random pair, or the same one would meet every burst. */
static void note_work(struct counters *counters)
{
    counters->turns_left = IDLE_TURNS + (unsigned)jitter(counters->turn_ends_ns, MOST_PAIRS);
}

/* Two programs cannot both choose what is counted. */
static int check_loan(const struct environment *env, struct report *report)
{
    if (!env->service || !atomic_load(&env->service->counters_lent))
        return 0;
    report_problem(report, PROBLEM_LENT, "a command is counting");
    return -EBUSY;
}

/* Takes the units that are free, and gives those that are held their next pair. */
static void begin_turn(struct counters *counters, const struct environment *env, int64_t now_ns)
{
    int64_t mean_ns = env->service && !env->settings->once ? SERVICE_TURN : COMMAND_TURN;
    bool retry = now_ns >= counters->retry_ns;

    for (enum utgard_unit id = 0; id < UNIT_COUNT; id++) {
        struct unit *unit = &counters->units[id];
        const uint32_t *events = pair_for_turn(id, counters->turn);

        if (is_held(unit)) {
            unit->error = selection_change(&unit->selection, events);
        } else if (unit->instances && retry) {
            unit->estimate = (struct unit_estimate){.unit = id};
            unit->error = selection_acquire(&unit->selection, env, id, unit->instances, events);
        }
    }
    if (retry)
        counters->retry_ns = now_ns + RETRY_PERIOD;
    counters->turn++;
    counters->turns_left -= counters->turns_left > 0;
    counters->turn_ends_ns = now_ns + mean_ns / 2 + jitter(now_ns, mean_ns);
    caches_begin(&counters->caches, kernel_now(env->kernel));
}

static int open_counters(void *state, const struct environment *env, struct report *report)
{
    struct counters *counters = state;
    int error = check_loan(env, report);

    if (error < 0)
        return error;
    if (*env->settings->hwcnt_raw)
        report_problem(report, PROBLEM_UNKNOWN_COUNTER, "Utgard's counters cannot be chosen");
    error = caches_open(&counters->caches, env->kernel);
    if (error < 0)
        return report_errno(report, error, UTGARD_DEBUGFS "/l2");
    counters->units[UNIT_L2].instances = counters->caches.count;
    error = core_events_open(&counters->events, env, report, "utgard-counters");
    if (error < 0 && !core_events_are_denied(error))
        return error;
    counters->units[UNIT_GP].instances = counters->units[UNIT_PP].instances = error == 0;
    counters->sampled_ns = kernel_now(env->kernel);
    note_work(counters);
    begin_turn(counters, env, counters->sampled_ns);
    error = caches_read(&counters->caches, env->kernel);
    caches_begin(&counters->caches, kernel_now(env->kernel));
    return error < 0 ? report_errno(report, error, UTGARD_DEBUGFS "/l2") : 0;
}

/* A job counts what was selected when it was queued, or what its program chose. Its stop tells. */
static void on_record(void *context, const struct trace_record *record)
{
    struct counters *counters = context;
    struct core_event event;

    if (!core_events_decode(&counters->events, record->data, &event))
        return;
    int64_t started_ns = counters->started_ns[event.core];

    note_work(counters);
    counters->started_ns[event.core] = event.is_start ? record->time_ns : 0;
    if (!event.is_start && started_ns)
        estimate_add(&counters->units[event.core == 0 ? UNIT_GP : UNIT_PP].estimate,
                     record->time_ns, to_seconds(record->time_ns - started_ns), event.selected,
                     (const double[]){event.counts[0], event.counts[1]});
}

/* All units share the observed time, so a stretch with lost records is left out for all. */
static int count_jobs(struct counters *counters, struct report *report)
{
    struct trace_span span;
    int error = trace_drain(counters->events.trace, report, on_record, counters, &span);

    if (error < 0 || span.complete_ns == span.to_ns)
        return error;
    for (unsigned core = 0; core < UTGARD_CORES; core++)
        counters->started_ns[core] = 0;
    for (enum utgard_unit id = 0; id < UNIT_COUNT; id++)
        estimate_clear(&counters->units[id].estimate);
    counters->sampled_ns = span.to_ns;
    return 0;
}

static int report_units(struct counters *counters, const struct environment *env,
                        struct report *report)
{
    int error = 0;

    for (enum utgard_unit id = 0; id < UNIT_COUNT; id++) {
        struct unit *unit = &counters->units[id];
        char path[KERNEL_PATH_SIZE];

        if (is_held(unit))
            estimate_report(&unit->estimate, env, report);
        if (!unit->error)
            continue;
        error = unit->error;
        counter_path(path, id, 0, "counter_src", 0);
        if (error == -EBUSY)
            report_problem(report, PROBLEM_IN_USE, "%s or one beside it is set", path);
        else
            (void)report_errno(report, error, "setting %s", path);
    }
    return holds_any(counters) ? 0 : error;
}

static void follow_turns(struct counters *counters, const struct environment *env,
                         struct report *report)
{
    int64_t now_ns = kernel_now(env->kernel);

    report_sample_within(report, SECOND);
    if (env->replay || (counters->turns_left == 0 && holds_all(counters)))
        return;
    if (now_ns >= counters->turn_ends_ns)
        begin_turn(counters, env, now_ns);
    report_sample_after(report, counters->turn_ends_ns - now_ns);
}

static int count(struct counters *counters, const struct environment *env, struct report *report)
{
    int64_t now_ns = counters->caches.last.time_ns;
    struct unit *l2 = &counters->units[UNIT_L2];

    if (is_held(l2) && caches_count(&counters->caches, &l2->estimate))
        note_work(counters);
    int error = counters->events.trace ? count_jobs(counters, report) : 0;
    if (error == 0)
        error = report_units(counters, env, report);
    if (error < 0)
        return error;
    report_observed(report, counters->sampled_ns, now_ns);
    counters->sampled_ns = GREATER(counters->sampled_ns, now_ns);
    follow_turns(counters, env, report);
    return 0;
}

static int sample_counters(void *state, const struct environment *env, struct report *report)
{
    struct counters *counters = state;
    int result = check_loan(env, report);

    if (result < 0)
        return result;
    result = caches_read(&counters->caches, env->kernel);
    if (result < 0)
        return report_errno(report, result, UTGARD_DEBUGFS "/l2");
    /* A replay cannot know when the turns ended, so it looks for a new reading in every pass. */
    if (env->replay)
        report_sample_after(report, 1);
    if (env->replay && result == 0 && !report_is_published(report)) {
        report_unchanged(report);
        return 0;
    }
    return count(counters, env, report);
}

static void close_counters(void *state, const struct environment *env)
{
    struct counters *counters = state;

    (void)env;
    for (enum utgard_unit id = 0; id < UNIT_COUNT; id++)
        selection_release(&counters->units[id].selection);
    trace_close(&counters->events.trace);
    caches_close(&counters->caches);
}

extern const struct collector utgard_counters_collector;
const struct collector utgard_counters_collector = {
    .id = COLLECTOR_HWCNT,
    .drivers = GPU_UTGARD,
    .state_size = sizeof(struct counters),
    .open = open_counters,
    .sample = sample_counters,
    .close = close_counters,
};
