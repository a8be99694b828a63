#include "exporter/service/web.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/log.h"
#include "exporter/core/snapshot_file.h"

#define RESTART_PAUSE SECOND

/* It keeps nothing that needs saving, and a process that parses the network may not obey. */
static void stop(struct web *web)
{
    pid_t pid = atomic_exchange(web->pid, 0);

    if (pid > 0 && kill(pid, SIGKILL) == 0)
        (void)waitpid(pid, NULL, 0);
}

int web_configure(struct web *web, const struct settings *settings)
{
    struct http_setup *setup = NULL;

    if (strcmp(settings->web_listen_address, "none") != 0) {
        int result = http_setup_new(settings, web->setup, &setup);

        if (result < 0)
            return result;
    }
    web_close(web);
    web->setup = setup;
    web->due_ns = setup ? 0 : INT64_MAX;
    return 0;
}

static int start(struct web *web)
{
    int snapshot = openat(web->directory, METRICS_FILE, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);

    if (snapshot < 0)
        return -errno;
    pid_t pid = http_process_start(web->setup, snapshot);
    (void)close(snapshot);
    if (pid < 0)
        return pid;
    *web->pid = pid;
    return 0;
}

int web_tend(struct web *web)
{
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    pid_t pid = *web->pid;
    int status;

    if (pid > 0 && waitpid(pid, &status, WNOHANG) == pid) {
        log_warn("the HTTP process ended with %s %d; starting another",
                 WIFSIGNALED(status) ? "signal" : "status",
                 WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
        *web->pid = 0;
        web->due_ns = web->started_ns + RESTART_PAUSE;
    }
    if (now_ns < web->due_ns)
        return 0;
    int result = start(web);
    if (result < 0)
        log_error("cannot start the HTTP process: %s", strerror(-result));
    web->started_ns = now_ns;
    web->due_ns = result < 0 ? now_ns + 5 * RESTART_PAUSE : INT64_MAX;
    return result;
}

void web_close(struct web *web)
{
    stop(web);
    http_setup_free(web->setup);
    web->setup = NULL;
}
