/*
 * trace: a timeline in Chrome's JSON array format. Each event is a line that starts with its comma,
 * and readers do without the closing bracket, so the output can end after any line.
 */
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "common/json.h"
#include "common/log.h"
#include "common/text.h"
#include "exporter/commands/commands.h"
#include "exporter/commands/warm_up.h"

/* None of these is ever unknown for want of work: a viewer would go on showing the last value. */
#define DEFAULT_METRICS                                                                            \
    "frequency_hertz,active_cycles,bus_bytes,pixels,primitives,temperature_celsius,power_watts"
/* Short enough to see counters follow frames, and to learn the name of a short-lived program. */
#define DEFAULT_INTERVAL (20 * MILLISECOND)
#define LANES 8
#define MAX_DISPLAYS 8
#define LINE_SIZE 4096

/* The viewer's "processes". GPUs follow the last. */
enum {
    COUNTERS_GROUP = 1,
    DISPLAYS_GROUP,
    FIRST_GPU_GROUP
};

/* Slices on a track must nest, so a job that overlaps another on its engine takes the next lane. */
struct lane {
    bool named;
    int64_t free_us;
};

struct counter_track {
    bool has_value;
    double value;
    int64_t postponed_ns;
};

struct tracer {
    struct recording recording;
    struct timeline timeline;
    pthread_mutex_t lock; /* collectors may have threads of their own */
    char line[LINE_SIZE];
    struct json json; /* writes to `line` */
    bool has_events, has_jobs, stopped;
    int64_t shift_ns; /* what earlier loops of a replay took */
    struct lane lanes[MAX_GPUS][ENGINE_COUNT][LANES];
    bool display_named[MAX_DISPLAYS];
    struct counter_track *tracks; /* one for each column */
    int64_t jobs, frames, gaps;
    int64_t dropped, marked; /* events without room, and those of them that the trace tells of */
};

/* Whole microseconds, so that rounding cannot make neighbours overlap. */
static int64_t to_us(int64_t ns)
{
    return ns / MICROSECOND;
}

static void open_event(struct tracer *tracer, const char *phase, const char *name, int group,
                       int track, int64_t time_us)
{
    struct json *json = &tracer->json;

    json->needs_comma = false;
    (void)fputc(tracer->has_events ? ',' : '[', json->out);
    tracer->has_events = true;
    json_open(json, NULL, '{');
    json_text(json, "ph", phase);
    json_text(json, "name", name);
    json_number(json, "pid", group);
    json_number(json, "tid", group * 1000 + track);
    json_number(json, "ts", (double)time_us);
}

static void close_event(struct tracer *tracer)
{
    json_close(&tracer->json, '}');
    (void)fputc('\n', tracer->json.out);
}

/* Events that belong together are queued or dropped together. */
static bool send_events(struct tracer *tracer)
{
    FILE *out = tracer->json.out;
    bool sent = fflush(out) == 0 && !ferror(out) &&
                spool_put(tracer->recording.spool, tracer->line, (size_t)ftell(out));

    rewind(out);
    tracer->dropped += !sent;
    return sent;
}

static bool name_track(struct tracer *tracer, const char *kind, int group, int track,
                       const char *name)
{
    open_event(tracer, "M", kind, group, track, 0);
    json_open(&tracer->json, "args", '{');
    json_text(&tracer->json, "name", name);
    json_close(&tracer->json, '}');
    close_event(tracer);
    return send_events(tracer);
}

static void add_job_details(struct tracer *tracer, const struct job_event *job)
{
    struct json *json = &tracer->json;

    json_open(json, "args", '{');
    json_number(json, "job", (double)tracer->jobs);
    json_text(json, "engine", engine_names[job->engine]);
    if (job->pid > 0) {
        json_text(json, "process", job->app);
        json_number(json, "pid", job->pid);
    }
    if (job->queued_ns)
        json_number(json, "wait_us", (double)to_us(job->started_ns - job->queued_ns));
    json_close(json, '}');
}

/* Spans with an id may overlap; the viewer stacks those of one name. */
static void add_loose_span(struct tracer *tracer, const struct job_event *job, const char *kind,
                           int64_t from_us, int64_t until_us)
{
    char name[64], id[24];

    (void)text_format(name, sizeof(name), "%s %s", engine_names[job->engine], kind);
    (void)text_format(id, sizeof(id), "0x%" PRIx64, tracer->jobs);
    for (int end = 0; end < 2; end++) {
        open_event(tracer, end ? "e" : "b", name, FIRST_GPU_GROUP + (int)job->gpu, 0,
                   end ? until_us : from_us);
        json_text(&tracer->json, "cat", kind);
        json_open(&tracer->json, "id2", '{');
        json_text(&tracer->json, "local", id);
        json_close(&tracer->json, '}');
        if (!end)
            add_job_details(tracer, job);
        close_event(tracer);
    }
}

/* The track for a run, or 0 if every lane is taken. */
static int take_lane(struct tracer *tracer, const struct job_event *job, int64_t from_us,
                     int64_t until_us)
{
    for (int i = 0; i < LANES; i++) {
        struct lane *lane = &tracer->lanes[job->gpu][job->engine][i];
        int track = 1 + (int)job->engine * LANES + i;
        char name[64];

        if (lane->free_us > from_us)
            continue;
        lane->free_us = until_us;
        if (lane->named)
            return track;
        (void)text_copy(name, sizeof(name), engine_names[job->engine]);
        if (i > 0)
            (void)text_format(name, sizeof(name), "%s (%d)", engine_names[job->engine], i + 1);
        lane->named =
            name_track(tracer, "thread_name", FIRST_GPU_GROUP + (int)job->gpu, track, name);
        return track;
    }
    return 0;
}

static void add_job(struct tracer *tracer, const struct job_event *job)
{
    int64_t started_us = to_us(job->started_ns + tracer->shift_ns);
    int64_t ended_us = to_us(job->ended_ns + tracer->shift_ns);
    int track = take_lane(tracer, job, started_us, ended_us);

    tracer->jobs++;
    if (job->queued_ns)
        add_loose_span(tracer, job, "wait", to_us(job->queued_ns + tracer->shift_ns), started_us);
    if (track) {
        open_event(tracer, "X", *job->app ? job->app : "unknown", FIRST_GPU_GROUP + (int)job->gpu,
                   track, started_us);
        json_number(&tracer->json, "dur", (double)(ended_us - started_us));
        json_text(&tracer->json, "cat", "run");
        add_job_details(tracer, job);
        close_event(tracer);
    } else {
        add_loose_span(tracer, job, "run", started_us, ended_us);
    }
    (void)send_events(tracer);
}

static void add_frame(struct tracer *tracer, const char *display, int64_t time_ns)
{
    unsigned index = (unsigned)strtoul(display, NULL, 10) % MAX_DISPLAYS;
    char name[32];

    if (!tracer->display_named[index]) {
        (void)text_format(name, sizeof(name), "display %s", display);
        tracer->display_named[index] =
            name_track(tracer, "process_name", DISPLAYS_GROUP, 0, "Displays") &&
            name_track(tracer, "thread_name", DISPLAYS_GROUP, 1 + (int)index, name);
    }
    tracer->frames++;
    open_event(tracer, "I", "frame", DISPLAYS_GROUP, 1 + (int)index,
               to_us(time_ns + tracer->shift_ns));
    json_text(&tracer->json, "cat", "frame");
    json_text(&tracer->json, "s", "t");
    close_event(tracer);
    (void)send_events(tracer);
}

static bool takes_events(const struct tracer *tracer)
{
    return !tracer->stopped && recording_goes_on(&tracer->recording);
}

static void on_job(void *context, const struct job_event *job)
{
    struct tracer *tracer = context;

    (void)pthread_mutex_lock(&tracer->lock);
    if (takes_events(tracer))
        add_job(tracer, job);
    (void)pthread_mutex_unlock(&tracer->lock);
}

static void on_frame(void *context, const char *display, int64_t time_ns)
{
    struct tracer *tracer = context;

    (void)pthread_mutex_lock(&tracer->lock);
    if (takes_events(tracer))
        add_frame(tracer, display, time_ns);
    (void)pthread_mutex_unlock(&tracer->lock);
}

static void on_rewind(void *context, int64_t back_ns)
{
    struct tracer *tracer = context;

    (void)pthread_mutex_lock(&tracer->lock);
    tracer->shift_ns += back_ns;
    tracer->stopped = !recording_loops(&tracer->recording);
    (void)pthread_mutex_unlock(&tracer->lock);
}

/* A value holds from its time on, and a total is shown as a rate, since steps differ in length. */
static void add_counter(struct tracer *tracer, size_t index, const struct step *step)
{
    const struct column *column = &tracer->recording.columns.items[index];
    struct counter_track *track = &tracer->tracks[index];
    double value = column_value(column, step->snapshot);
    int64_t covered_ns = track->postponed_ns + step->length_ns;
    char name[COLUMN_NAME_SIZE + 16];

    track->postponed_ns = value == STEP_POSTPONED ? covered_ns : 0;
    if (column->is_total)
        value /= to_seconds(covered_ns);
    if (column->text_label >= 0 || !isfinite(value) || (track->has_value && value == track->value))
        return;
    (void)text_format(name, sizeof(name), "%s%s", column->name, column->is_total ? "/s" : "");
    open_event(tracer, "C", name, COUNTERS_GROUP, 0, to_us(step->monotonic_ns - covered_ns));
    json_open(&tracer->json, "args", '{');
    json_number(&tracer->json, "value", value);
    json_close(&tracer->json, '}');
    close_event(tracer);
    track->value = value;
    track->has_value = send_events(tracer);
}

static bool has_problem(const struct snapshot *snapshot, enum collector_id id, enum problem problem)
{
    return snapshot_find(snapshot, METRIC_COLLECTOR_PROBLEM,
                         LABELS(collector_table[id].name, problem_table[problem].reason));
}

static bool lost_events(struct tracer *tracer, const struct snapshot *snapshot)
{
    bool had_jobs = tracer->has_jobs;
    bool lost = has_problem(snapshot, COLLECTOR_JOBS, PROBLEM_LOST_RECORDS) ||
                has_problem(snapshot, COLLECTOR_FRAMES, PROBLEM_LOST_RECORDS);

    FOR_EACH_ROW (row, snapshot, METRIC_JOBS)
        lost |= isnan(snapshot->values[row]);
    FOR_EACH_ROW (row, snapshot, METRIC_FRAMES)
        lost |= isnan(snapshot->values[row]);
    tracer->has_jobs = snapshot_find(snapshot, METRIC_JOBS, NO_LABELS) != NULL;
    return lost || (had_jobs && !tracer->has_jobs);
}

static bool mark(struct tracer *tracer, const char *name, int64_t time_ns)
{
    open_event(tracer, "I", name, COUNTERS_GROUP, 0, to_us(time_ns));
    json_text(&tracer->json, "cat", "loss");
    json_text(&tracer->json, "s", "g");
    close_event(tracer);
    return send_events(tracer);
}

static void on_step(void *context, const struct step *step)
{
    struct tracer *tracer = context;

    (void)pthread_mutex_lock(&tracer->lock);
    columns_follow(&tracer->recording.columns, step->snapshot);
    for (size_t i = 0; i < tracer->recording.columns.count; i++)
        add_counter(tracer, i, step);
    if (lost_events(tracer, step->snapshot)) {
        tracer->gaps++;
        (void)mark(tracer, "the kernel lost events", step->monotonic_ns);
    }
    int64_t dropped = tracer->dropped;
    if (dropped > tracer->marked && mark(tracer, "the output was too slow", step->monotonic_ns))
        tracer->marked = dropped;
    tracer->dropped = dropped;
    (void)pthread_mutex_unlock(&tracer->lock);
}

/* The vendors' drivers show no jobs until they have run one. */
static bool gives_jobs(const struct readings *readings, const char *gpu)
{
    static const enum problem obstacles[] = {
        PROBLEM_NO_TRACEPOINTS, PROBLEM_NO_PERMISSION, PROBLEM_UNSUPPORTED, PROBLEM_AMBIGUOUS,
        PROBLEM_BAD_DATA,       PROBLEM_NO_RESOURCES,  PROBLEM_READ_FAILED,
    };
    const char *driver = reading_label(readings, METRIC_GPU_INFO, LABELS(gpu), "driver");

    if (snapshot_find(&readings->metrics, METRIC_JOBS, LABELS(gpu)))
        return true;
    for (size_t i = 0; i < COUNT_OF(obstacles); i++)
        if (reading_problem(readings, COLLECTOR_JOBS, obstacles[i]))
            return false;
    return strcmp(driver, "kbase") == 0 || strcmp(driver, "utgard") == 0;
}

static int begin(void *context, const struct readings *readings)
{
    struct tracer *tracer = context;
    bool any = false;

    (void)pthread_mutex_lock(&tracer->lock);
    (void)name_track(tracer, "process_name", COUNTERS_GROUP, 0, "Counters");
    FOR_EACH_ROW (row, &readings->metrics, METRIC_GPU_INFO) {
        const char *gpu = snapshot_label(&readings->metrics, row, 0);
        char name[128];

        (void)text_format(name, sizeof(name), "GPU %s %s", gpu,
                          reading_label(readings, METRIC_GPU_INFO, LABELS(gpu), "model"));
        (void)name_track(tracer, "process_name", FIRST_GPU_GROUP + (int)strtol(gpu, NULL, 10), 0,
                         text_trim(name));
        if (tracer->recording.session.settings.collector_on[COLLECTOR_JOBS] &&
            gives_jobs(readings, gpu))
            any = true;
        else
            log_error("GPU %s gives no job events to trace", gpu);
    }
    (void)pthread_mutex_unlock(&tracer->lock);
    if (!any && !explain_missing(readings, METRIC_JOBS))
        log_error("its driver has none, or the collector jobs is off; record works without them");
    tracer->tracks = calloc(tracer->recording.columns.count + 1, sizeof(*tracer->tracks));
    return !any ? -ENOENT : tracer->tracks ? 0 : -ENOMEM;
}

static void sum_up(void *context)
{
    const struct tracer *tracer = context;

    if (!spool_error(tracer->recording.spool))
        log_info("traced %" PRId64 " jobs and %" PRId64 " frames", tracer->jobs, tracer->frames);
    if (tracer->gaps > 0)
        log_warn("the kernel lost events in %" PRId64 " samples, which the trace marks; try a "
                 "shorter --sampling.interval",
                 tracer->gaps);
    if (tracer->dropped > 0)
        log_warn("%" PRId64 " events were dropped, as the output was too slow", tracer->dropped);
}

int trace_main(const struct invocation *invocation)
{
    static const struct recording_format format = {DEFAULT_METRICS, "]\n", begin, on_step, sum_up};
    struct invocation adjusted = *invocation;
    struct tracer *tracer = calloc(1, sizeof(*tracer));

    if (!tracer || !(tracer->json.out = fmemopen(tracer->line, sizeof(tracer->line), "w"))) {
        log_error("there is not enough memory");
        free(tracer);
        return EXIT_FAILURE;
    }
    if (!invocation->flagged[OPTION_FOR_sampling_interval])
        adjusted.settings.sampling_interval = DEFAULT_INTERVAL;
    (void)pthread_mutex_init(&tracer->lock, NULL);
    tracer->timeline = (struct timeline){on_job, on_frame, on_rewind, tracer};
    tracer->recording.format = &format;
    tracer->recording.context = tracer;
    tracer->recording.timeline = &tracer->timeline;
    int status = recording_run(&tracer->recording, &adjusted);
    (void)pthread_mutex_destroy(&tracer->lock);
    (void)fclose(tracer->json.out);
    free(tracer->tracks);
    free(tracer);
    return status;
}
