/* --once: the metrics of one interval, on standard output. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/log.h"
#include "exporter/commands/commands.h"
#include "exporter/commands/session.h"
#include "exporter/http/exposition.h"

static void keep(void *copy, const struct snapshot *metrics, const struct snapshot *private_rows)
{
    (void)private_rows;
    snapshot_copy(copy, metrics);
}

int print_metrics(const struct snapshot *snapshot)
{
    int result = exposition_print(snapshot, stdout);

    if (result < 0)
        log_error("cannot print the metrics: %s", strerror(-result));
    return result;
}

int once_main(const struct invocation *invocation)
{
    struct session session = {0};
    struct snapshot *snapshot = calloc(1, sizeof(*snapshot));
    int result = snapshot ? session_open(&session, &invocation->settings, false) : -ENOMEM;

    if (result == 0)
        result = session_start(&session, keep, snapshot);
    if (result == 0) {
        session.settings.duration = session.settings.sampling_interval;
        (void)session_run(&session, NULL);
    }
    session_close(&session);
    if (result == 0)
        result = print_metrics(snapshot);
    free(snapshot);
    return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
