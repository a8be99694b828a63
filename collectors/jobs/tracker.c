#include "collectors/jobs/tracker.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "collectors/devfreq/runtime_pm.h"
#include "collectors/jobs/submitters.h"

#define MAX_WAITING 1024
#define MAX_RUNNING 32
/* The jobs of a process that is killed never start or end. */
#define LONGEST_WAIT (60 * SECOND)
/* A job that is older than this is checked against the GPU's power state. */
#define SUSPECT_AGE SECOND

struct waiting_job {
    struct job_key key;
    int64_t seen_ns;
    int pid; /* 0 if it was only expected */
};

struct running_job {
    struct job_key key;
    int64_t queued_ns, started_ns;
    int pid;
    enum engine engine;
};

struct job_tracker {
    const struct environment *env;
    struct job_rules rules;
    struct runtime_pm power;
    bool names_wanted;

    /* The stretch that is not reported yet. */
    int64_t from_ns, counted_ns;
    int64_t busy_ns[ENGINE_COUNT];
    unsigned ended[ENGINE_COUNT];
    /* Until it is settled, a job whose start we missed may be running. */
    bool settled;
    int64_t unsettled_ns;

    unsigned running_count, waiting_count;
    struct running_job running[MAX_RUNNING]; /* both oldest first */
    struct waiting_job waiting[MAX_WAITING];
    struct submitters submitters;
};

int job_tracker_new(const struct environment *env, const struct job_rules *rules,
                    struct job_tracker **tracker)
{
    struct job_tracker *made = calloc(1, sizeof(*made));

    if (!made)
        return -ENOMEM;
    made->env = env;
    made->rules = *rules;
    made->names_wanted = env->settings->collector_on[COLLECTOR_APPS] || env->timeline;
    made->from_ns = made->counted_ns = made->unsettled_ns = kernel_now(env->kernel);
    (void)runtime_pm_open(&made->power, env->kernel, env->gpu->path);
    *tracker = made;
    return 0;
}

void job_tracker_free(struct job_tracker *tracker)
{
    if (!tracker)
        return;
    runtime_pm_close(&tracker->power);
    free(tracker);
}

static struct client_usage *usage_of(struct job_tracker *tracker, int pid)
{
    if (pid <= 0 || !tracker->names_wanted)
        return NULL;
    return submitters_find(&tracker->submitters, tracker->env->kernel, pid);
}

/* An engine's time goes to its oldest job alone, so that processes add up to the engine. */
static void count_until(struct job_tracker *tracker, int64_t time_ns)
{
    int64_t elapsed_ns = time_ns - tracker->counted_ns;
    unsigned counted = 0;

    if (elapsed_ns <= 0)
        return;
    tracker->counted_ns = time_ns;
    if (tracker->running_count > 0)
        tracker->busy_ns[ENGINE_ANY] += elapsed_ns;
    for (unsigned i = 0; i < tracker->running_count; i++) {
        const struct running_job *job = &tracker->running[i];
        struct client_usage *usage;

        if (counted & ENGINE_BIT(job->engine))
            continue;
        counted |= ENGINE_BIT(job->engine);
        if (job->engine != ENGINE_ANY)
            tracker->busy_ns[job->engine] += elapsed_ns;
        if ((usage = usage_of(tracker, job->pid)))
            usage->busy_seconds[job->engine] += to_seconds(elapsed_ns);
    }
}

static void begin_stretch(struct job_tracker *tracker, int64_t time_ns)
{
    tracker->from_ns = tracker->counted_ns = GREATER(time_ns, tracker->counted_ns);
    memset(tracker->busy_ns, 0, sizeof(tracker->busy_ns));
    submitters_clear(&tracker->submitters);
}

void job_tracker_forget(struct job_tracker *tracker, int64_t time_ns)
{
    begin_stretch(tracker, time_ns);
    tracker->running_count = tracker->waiting_count = 0;
    tracker->settled = false;
    tracker->unsettled_ns = time_ns;
}

static bool same_key(struct job_key a, struct job_key b)
{
    return a.low == b.low && a.high == b.high;
}

static struct running_job *find_running(struct job_tracker *tracker, struct job_key key)
{
    for (unsigned i = 0; i < tracker->running_count; i++)
        if (same_key(tracker->running[i].key, key))
            return &tracker->running[i];
    return NULL;
}

bool job_is_running(struct job_tracker *tracker, struct job_key key)
{
    return find_running(tracker, key) != NULL;
}

static struct waiting_job *find_waiting(struct job_tracker *tracker, struct job_key key)
{
    for (unsigned i = 0; i < tracker->waiting_count; i++)
        if (same_key(tracker->waiting[i].key, key))
            return &tracker->waiting[i];
    return NULL;
}

static void remove_waiting(struct job_tracker *tracker, struct waiting_job *job)
{
    const struct waiting_job *last = &tracker->waiting[--tracker->waiting_count];

    memmove(job, job + 1, (size_t)(last - job) * sizeof(*job));
}

void job_queued(struct job_tracker *tracker, struct job_key key, int64_t time_ns, int pid)
{
    struct waiting_job *earlier;

    if (find_running(tracker, key))
        job_tracker_forget(tracker, time_ns);
    earlier = find_waiting(tracker, key);
    if (earlier || tracker->waiting_count == MAX_WAITING)
        remove_waiting(tracker, earlier ? earlier : tracker->waiting);
    tracker->waiting[tracker->waiting_count++] = (struct waiting_job){key, time_ns, pid};
}

void job_expected(struct job_tracker *tracker, struct job_key key, int64_t time_ns)
{
    if (!find_waiting(tracker, key))
        job_queued(tracker, key, time_ns, 0);
}

void job_started(struct job_tracker *tracker, struct job_key key, int64_t time_ns,
                 enum engine engine, int pid)
{
    struct running_job job = {.key = key, .started_ns = time_ns, .pid = pid, .engine = engine};
    struct waiting_job *waiting = find_waiting(tracker, key);

    if (waiting && waiting->pid > 0) {
        job.queued_ns = waiting->seen_ns;
        job.pid = waiting->pid;
    }
    if (waiting)
        remove_waiting(tracker, waiting);
    if (find_running(tracker, key) || tracker->running_count == MAX_RUNNING)
        job_tracker_forget(tracker, time_ns);
    count_until(tracker, time_ns);
    tracker->running[tracker->running_count++] = job;
    tracker->rules.engines |= ENGINE_BIT(engine);
    tracker->rules.may_stay_silent = false;
}

static void add_to_timeline(struct job_tracker *tracker, const struct running_job *job,
                            int64_t time_ns)
{
    const struct timeline *timeline = tracker->env->timeline;
    const struct client_usage *usage = usage_of(tracker, job->pid);
    struct job_event event = {
        .gpu = tracker->env->gpu->index,
        .engine = job->engine,
        .queued_ns = job->queued_ns,
        .started_ns = job->started_ns,
        .ended_ns = time_ns,
        .pid = job->pid,
        .app = usage ? usage->process.app : "",
    };

    timeline->job(timeline->context, &event);
}

static void finish(struct job_tracker *tracker, struct running_job *job, int64_t time_ns)
{
    struct running_job *last = &tracker->running[tracker->running_count - 1];

    count_until(tracker, time_ns);
    tracker->settled = true;
    if (tracker->env->timeline && tracker->env->timeline->job)
        add_to_timeline(tracker, job, time_ns);
    for (struct running_job *behind = job + 1; tracker->rules.in_turn && behind <= last; behind++)
        if (behind->engine == job->engine)
            behind->started_ns = time_ns;
    memmove(job, job + 1, (size_t)(last - job) * sizeof(*job));
    tracker->running_count--;
}

void job_ended(struct job_tracker *tracker, struct job_key key, int64_t time_ns)
{
    struct running_job *running = find_running(tracker, key);
    struct waiting_job *waiting = running ? NULL : find_waiting(tracker, key);

    if (running) {
        tracker->ended[running->engine]++;
        finish(tracker, running, time_ns);
    } else if (waiting) {
        remove_waiting(tracker, waiting);
    } else {
        begin_stretch(tracker, time_ns);
        tracker->unsettled_ns = time_ns;
    }
}

void job_preempted(struct job_tracker *tracker, struct job_key key, int64_t time_ns)
{
    struct running_job *running = find_running(tracker, key);

    if (running)
        finish(tracker, running, time_ns);
    else
        job_ended(tracker, key, time_ns);
}

static int64_t oldest_age(const struct job_tracker *tracker, int64_t now_ns)
{
    int64_t age_ns = 0;

    for (unsigned i = 0; i < tracker->running_count; i++)
        age_ns = GREATER(age_ns, now_ns - tracker->running[i].started_ns);
    return age_ns;
}

/* Costs a system call, so it is asked only while there is doubt. */
static bool is_asleep(struct job_tracker *tracker, int64_t now_ns)
{
    return (!tracker->settled || oldest_age(tracker, now_ns) > SUSPECT_AGE) &&
           runtime_pm_state(&tracker->power) == POWER_OFF;
}

static void report_stretch(struct job_tracker *tracker, struct report *report)
{
    struct busy_span span = {.from_ns = tracker->from_ns, .to_ns = tracker->counted_ns};

    span.engines = tracker->rules.engines & ~ENGINE_BIT(ENGINE_ANY);
    for (unsigned engine = 0; engine < ENGINE_COUNT; engine++)
        span.busy[engine] = to_seconds(tracker->busy_ns[engine]);
    if (span.to_ns > span.from_ns)
        report_busy(report, BUSY_JOBS, &span);
    if (tracker->names_wanted)
        submitters_report(&tracker->submitters, tracker->env->kernel, report,
                          tracker->rules.engines, to_seconds(span.to_ns - span.from_ns));
    begin_stretch(tracker, span.to_ns);
}

static void report_totals(struct job_tracker *tracker, struct report *report)
{
    for (unsigned engine = 0; engine < ENGINE_COUNT; engine++)
        if (tracker->rules.engines & ENGINE_BIT(engine))
            report_increase(report, METRIC_JOBS, LABELS(engine_names[engine]),
                            tracker->ended[engine]);
    memset(tracker->ended, 0, sizeof(tracker->ended));
}

int job_tracker_sample(struct job_tracker *tracker, struct trace *trace, struct report *report,
                       trace_handler *handler, void *context)
{
    /* Before the drain: if the GPU is off now, every earlier job's end is among the records. */
    int64_t asked_ns = kernel_now(tracker->env->kernel);
    bool asleep = is_asleep(tracker, asked_ns);
    struct trace_span span;
    int error = trace_drain(trace, report, handler, context, &span);

    if (error < 0)
        return error;
    count_until(tracker, span.complete_ns);
    if (oldest_age(tracker, span.complete_ns) > tracker->rules.longest_ns ||
        (asleep && oldest_age(tracker, asked_ns) > SUSPECT_AGE))
        job_tracker_forget(tracker, span.complete_ns);
    if ((asleep && span.complete_ns == span.to_ns) ||
        span.complete_ns - tracker->unsettled_ns >= tracker->rules.longest_ns)
        tracker->settled = true;
    if (tracker->rules.may_stay_silent) {
        begin_stretch(tracker, span.to_ns);
        return 0;
    }
    if (tracker->settled)
        report_stretch(tracker, report);
    report_totals(tracker, report);

    if (span.complete_ns < span.to_ns)
        job_tracker_forget(tracker, span.to_ns);
    while (tracker->waiting_count > 0 && span.to_ns - tracker->waiting[0].seen_ns > LONGEST_WAIT)
        remove_waiting(tracker, tracker->waiting);
    return 0;
}
