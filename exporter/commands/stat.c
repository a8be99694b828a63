/* stat: what the GPU did while a program ran, as perf stat tells it for a CPU. */
#include "exporter/commands/stat.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/log.h"
#include "common/text.h"
#include "exporter/commands/commands.h"
#include "exporter/commands/output.h"
#include "exporter/commands/session.h"

/* With a window longer than any run, every rate gauge is the figure for the whole run. */
#define WHOLE_RUN (SECOND * 86400 * 365 * 5)
/* Often enough to see the memory and the names of short-lived programs. */
#define LONGEST_INTERVAL (250 * MILLISECOND)

struct stat_command {
    struct session session;
    struct readings readings;
    struct readings first; /* written once, so it can be read while sampling goes on */
};

static void keep(void *context, const struct snapshot *metrics, const struct snapshot *private_rows)
{
    struct stat_command *command = context;

    if (!command->first.metrics.header.tick)
        readings_keep(&command->first, metrics, private_rows);
    readings_keep(&command->readings, metrics, private_rows);
}

static bool can_count(const struct readings *first, const struct settings *settings)
{
    if (!(reading(first, METRIC_GPUS, NO_LABELS) > 0)) {
        readings_log_problems(first, COLLECTOR_GPU);
    } else if (*settings->events && !settings->list &&
               (isnan(reading(first, METRIC_HWCNT_RAW, NO_LABELS)) ||
                reading_problem(first, COLLECTOR_HWCNT, PROBLEM_UNKNOWN_COUNTER))) {
        log_error("cannot count %s", settings->events);
        readings_log_problems(first, COLLECTOR_HWCNT);
    } else {
        return true;
    }
    log_error("mali-exporter doctor tells what to do, and stat --list names the counters");
    return false;
}

static int list(struct stat_command *command, FILE *out)
{
    if (stat_list_counters(out, &command->first, command->session.settings.json))
        return EXIT_SUCCESS;
    log_error("this GPU has no counters that can be named");
    readings_log_problems(&command->first, COLLECTOR_HWCNT);
    return EXIT_FAILURE;
}

static int measure(struct stat_command *command, char **child, FILE *out)
{
    struct session *session = &command->session;
    struct stat_run run = {.child = child};

    session->owns_standard_output = out == stdout;
    run.status = session_run(session, child);
    session_stop(session);
    if (session->child_failed_to_start)
        return run.status;
    if (session->settings.json)
        stat_print_totals_as_json(out, &command->readings, &run);
    else
        stat_print_totals(out, &command->readings, &run);
    return run.status;
}

static int run_stat(struct stat_command *command, char **child)
{
    const struct settings *settings = &command->session.settings;

    if (session_start(&command->session, keep, command) < 0 ||
        !can_count(&command->first, settings))
        return EXIT_FAILURE;
    bool beside_child = child && !settings->json && !*settings->output;
    FILE *out = beside_child ? stderr : output_open(settings->output);
    if (!out)
        return EXIT_FAILURE;
    int status = settings->list ? list(command, out) : measure(command, child, out);
    return output_close(out, settings->output) < 0 && status == 0 ? EXIT_FAILURE : status;
}

int stat_main(const struct invocation *invocation)
{
    struct settings settings = invocation->settings;
    struct stat_command *command = calloc(1, sizeof(*command));
    int status = EXIT_FAILURE;

    if (!command)
        return status;
    settings.sampling_interval = LESSER(settings.sampling_interval, LONGEST_INTERVAL);
    settings.sampling_window = settings.sampling_peak_window = WHOLE_RUN;
    if (*settings.events)
        memcpy(settings.hwcnt_raw, settings.events, sizeof(settings.hwcnt_raw));
    if (session_open(&command->session, &settings, false) == 0)
        status = run_stat(command, invocation->child);
    session_close(&command->session);
    free(command);
    return status;
}
