#include "exporter/commands/recording.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "common/log.h"
#include "exporter/commands/commands.h"
#include "exporter/commands/output.h"
#include "exporter/commands/warm_up.h"
#include "exporter/config/duration.h"

#define QUEUE_BYTES ((size_t)4 << 20)
/* Job events are trusted on a powered panfrost GPU after 0.9 s; counters are tried again by 1 s. */
#define LONGEST_WARM_UP (1200 * MILLISECOND)
#define WARM_UP_STEP (20 * MILLISECOND)
#define PATIENCE_WITH_OUTPUT (2 * SECOND)

enum stage {
    PROBING, /* the main thread decides which collectors run */
    WARMING, /* series are still appearing */
    READY,   /* the next flush begins the first step */
    RUNNING,
    ENDED,
    REFUSED,
};

bool recording_goes_on(const struct recording *recording)
{
    return recording->stage < ENDED;
}

bool recording_loops(const struct recording *recording)
{
    return recording->child || recording->session.settings.duration > 0;
}

static int begin(struct recording *recording)
{
    const struct readings *readings = &recording->readings;
    int error = warm_up_check(recording);

    if (error < 0)
        return error;
    if (columns_fix(&recording->columns, &recording->selection, &readings->metrics) < 0) {
        log_error("there is not enough memory");
        return -ENOMEM;
    }
    error = recording->format->begin(recording->context, readings);
    if (error < 0)
        return error;
    recording->out = output_open(recording->session.settings.output);
    if (!recording->out)
        return -EIO;
    error = spool_start(recording->spool, fileno(recording->out));
    if (error < 0)
        log_error("cannot start writing: %s", strerror(-error));
    return error;
}

/* The steps. */

static void start_steps(struct recording *recording, const struct snapshot_header *header)
{
    recording->origin_ns = header->sampled_ns - header->elapsed_ns;
    recording->first_ns = recording->elapsed_ns = header->elapsed_ns;
    recording->sampled_ns = header->sampled_ns;
}

/* The user's program is left to finish, unless it is part of a pipeline that has ended. */
static void end_early(struct recording *recording)
{
    recording->stage = ENDED;
    if (!recording->child || spool_error(recording->spool) == -EPIPE)
        (void)kill(getpid(), SIGTERM);
}

static void take_step(struct recording *recording, const struct snapshot *snapshot)
{
    const struct snapshot_header *header = &snapshot->header;
    int64_t duration_ns = recording->session.settings.duration;
    bool rewound = header->sampled_ns <= recording->sampled_ns;

    if (spool_error(recording->spool) || (rewound && !recording_loops(recording))) {
        end_early(recording);
        return;
    }
    struct step step = {
        .snapshot = snapshot,
        .monotonic_ns = recording->origin_ns + header->elapsed_ns,
        .wall_ns = header->wall_ns,
        .length_ns = header->elapsed_ns - recording->elapsed_ns,
    };
    if (!recording->session.plan.env.replay)
        step.wall_ns -= header->published_ns - header->sampled_ns;
    recording->format->step(recording->context, &step);
    recording->steps++;
    recording->missed_ticks += header->missed_ticks;
    recording->elapsed_ns = header->elapsed_ns;
    recording->sampled_ns = header->sampled_ns;
    /* The sample at the end of a duration would only add a sliver. */
    if (duration_ns > 0 && header->elapsed_ns - recording->first_ns >= duration_ns)
        recording->stage = ENDED;
}

static void warm_up(struct recording *recording, const struct snapshot *metrics,
                    const struct snapshot *private_rows)
{
    bool replay = recording->session.plan.env.replay;

    readings_keep(&recording->readings, metrics, private_rows);
    if (recording->warm_samples++ == 0)
        start_steps(recording, &metrics->header);
    if (!warm_up_is_over(recording))
        return;
    recording->stage = begin(recording) < 0 ? REFUSED : replay ? RUNNING : READY;
    if (recording->stage == RUNNING)
        take_step(recording, metrics);
}

static void on_snapshot(void *context, const struct snapshot *metrics,
                        const struct snapshot *private_rows)
{
    struct recording *recording = context;
    int stage = recording->stage;

    if (stage == RUNNING) {
        take_step(recording, metrics);
    } else if (stage == READY && metrics->header.flushed) {
        start_steps(recording, &metrics->header);
        recording->stage = RUNNING;
    } else if (stage == WARMING) {
        warm_up(recording, metrics, private_rows);
    } else if (stage == PROBING && !recording->readings.metrics.header.tick) {
        /* Only once, so that the main thread can read it while sampling goes on. */
        readings_keep(&recording->readings, metrics, private_rows);
    }
}

/* The main thread. */

/* The signal that asks us to stop, or 0 at the deadline. */
static int await_signal(const struct recording *recording, int64_t deadline_ns)
{
    struct pollfd signals = {.fd = recording->session.signals, .events = POLLIN};
    struct signalfd_siginfo info;

    while (poll_until(&signals, 1, deadline_ns) > 0)
        if (read(signals.fd, &info, sizeof(info)) == sizeof(info) && info.ssi_signo != SIGCHLD)
            return (int)info.ssi_signo;
    return 0;
}

static int sample(struct recording *recording, const struct settings *asked)
{
    struct session *session = &recording->session;
    bool replay = session->plan.env.replay;

    recording->stage = replay ? WARMING : PROBING;
    if (session_start(session, on_snapshot, recording) < 0)
        return EXIT_FAILURE;
    if (!replay) {
        if (warm_up_add_stand_ins(recording, asked) < 0)
            return EXIT_FAILURE;
        recording->warm_until_ns = clock_ns(CLOCK_MONOTONIC) + LONGEST_WARM_UP;
        recording->stage = WARMING;
    }
    while (recording->stage == WARMING) {
        int signal = await_signal(recording, clock_ns(CLOCK_MONOTONIC) + WARM_UP_STEP);

        if (signal && recording->stage == WARMING)
            return 128 + signal;
        if (signal)
            return EXIT_SUCCESS;
        if (!replay)
            monitor_flush(session->monitor);
    }
    if (recording->stage == REFUSED)
        return EXIT_FAILURE;
    if (recording->stage == READY)
        monitor_flush(session->monitor);
    session->owns_standard_output = recording->out == stdout;
    return session_run(session, recording->child);
}

static bool user_gives_up(void *context)
{
    struct recording *recording = context;
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);

    if (now_ns >= recording->stalled_ns) {
        log_warn("waiting for the output; interrupt to give up the rest");
        recording->stalled_ns = INT64_MAX;
    }
    return await_signal(recording, now_ns) != 0;
}

static int finish(struct recording *recording, int status)
{
    const char *path = recording->session.settings.output;

    if (recording->out)
        recording->format->end(recording->context);
    if (*recording->columns.left_out)
        log_warn("series that appeared after the start are left out, such as %s",
                 recording->columns.left_out);
    /* A signal of our own may still be pending. */
    (void)await_signal(recording, 0);
    recording->stalled_ns = clock_ns(CLOCK_MONOTONIC) + PATIENCE_WITH_OUTPUT;
    int error = spool_finish(recording->spool, user_gives_up, recording);
    if (error == -EPIPE)
        return status == 128 + SIGTERM ? EXIT_SUCCESS : status;
    if (error < 0)
        log_error("cannot write %s: %s", recording->out == stdout ? "the output" : path,
                  strerror(-error));
    else if (recording->out)
        error = output_close(recording->out, path);
    return error < 0 && status == EXIT_SUCCESS ? EXIT_FAILURE : status;
}

static bool is_needed(const struct recording *recording, const struct settings *settings,
                      enum collector_id id)
{
    if (recording->timeline && (id == COLLECTOR_JOBS || id == COLLECTOR_FRAMES))
        return true;
    /* A replay cannot start a collector later. */
    return selection_needs(&recording->selection, id) ||
           (*settings->replay && selection_can_fall_back_on(&recording->selection, id));
}

static int choose(struct recording *recording, struct settings *settings)
{
    const char *list = settings->metrics;

    /* A timeline is read by eye, so counters are added to its usual tracks. */
    if (!*list && (!*settings->events || recording->timeline))
        list = "default";
    int error = selection_add(&recording->selection, list, recording->format->default_metrics);
    if (*settings->events) {
        memcpy(settings->hwcnt_raw, settings->events, sizeof(settings->hwcnt_raw));
        recording->selection.wants[METRIC_HWCNT_RAW] = DEMANDED;
    }
    if (!recording->selection.wants[METRIC_HWCNT_RAW])
        settings->hwcnt_raw[0] = '\0';
    for (enum collector_id id = FIRST_OPTIONAL_COLLECTOR; id < COLLECTOR_COUNT; id++)
        settings->collector_on[id] &= is_needed(recording, settings, id);
    return error;
}

static void fit_to_interval(struct settings *settings, const struct invocation *invocation)
{
    char interval[32];

    settings->sampling_window = settings->sampling_interval;
    if (invocation->flagged[OPTION_FOR_sampling_interval] &&
        settings->sampling_interval != invocation->settings.sampling_interval)
        log_warn("--sampling.interval is ignored: the capture was made at %s",
                 duration_format(interval, sizeof(interval), settings->sampling_interval));
}

int recording_run(struct recording *recording, const struct invocation *invocation)
{
    struct session *session = &recording->session;
    struct settings settings = invocation->settings;
    int status = EXIT_FAILURE;

    if (choose(recording, &settings) < 0)
        return EXIT_USAGE;
    recording->child = invocation->child;
    recording->spool = spool_new(QUEUE_BYTES, recording->format->ending);
    if (!recording->spool) {
        log_error("there is not enough memory");
    } else if (session_open(session, &settings, false) == 0) {
        fit_to_interval(&session->settings, invocation);
        session->plan.stepwise = true;
        session->plan.env.timeline = recording->timeline;
        status = sample(recording, &invocation->settings);
    }
    /* The switches and the counters go back before we wait for a slow output. */
    session_close(session);
    status = finish(recording, status);
    columns_release(&recording->columns);
    return status;
}
