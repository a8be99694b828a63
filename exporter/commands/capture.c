/* capture: saves what the kernel answers, for --replay. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "collectors/kernel/capture.h"
#include "common/log.h"
#include "exporter/commands/commands.h"
#include "exporter/commands/session.h"

struct capturing {
    struct session session;
    struct recorder *recorder;
    char **child;
    struct snapshot latest;
};

static void follow(void *context, const struct snapshot *metrics,
                   const struct snapshot *private_rows)
{
    struct capturing *capturing = context;

    (void)private_rows;
    if (!recorder_has_ended(capturing->recorder))
        snapshot_copy(&capturing->latest, metrics);
    /* The user's program is left to finish, since its work may matter more than ours. */
    else if (!capturing->child)
        (void)kill(getpid(), SIGTERM);
}

static int record(struct capturing *capturing)
{
    struct session *session = &capturing->session;
    const struct settings *settings = &session->settings;

    if (recorder_new(settings->output, settings, &session->plan.env.kernel, &capturing->recorder) <
        0)
        return EXIT_FAILURE;
    bool started = session_start(session, follow, capturing) == 0;
    if (started && !capturing->child && settings->duration == 0)
        log_info("recording to %s until interrupted", settings->output);
    int status = started ? session_run(session, capturing->child) : EXIT_FAILURE;
    session_stop(session);
    bool ran = started && !session->child_failed_to_start;
    int result = recorder_finish(capturing->recorder, ran);
    if (result == 0 && settings->print_metrics)
        result = print_metrics(&capturing->latest);
    return result < 0 && status == EXIT_SUCCESS ? EXIT_FAILURE : status;
}

static const char *misuse(const struct invocation *invocation)
{
    const struct settings *settings = &invocation->settings;

    if (!*settings->output)
        return "capture needs --output=FILE";
    if (*settings->replay)
        return "capture records a board, so it takes no --replay";
    return NULL;
}

int capture_main(const struct invocation *invocation)
{
    if (misuse(invocation)) {
        log_error("%s", misuse(invocation));
        return EXIT_USAGE;
    }
    struct capturing *capturing = calloc(1, sizeof(*capturing));
    if (!capturing) {
        log_error("there is not enough memory");
        return EXIT_FAILURE;
    }
    capturing->child = invocation->child;
    int result = session_open(&capturing->session, &invocation->settings, false);
    int status = result == 0 ? record(capturing) : EXIT_FAILURE;
    session_close(&capturing->session);
    free(capturing);
    return status;
}
