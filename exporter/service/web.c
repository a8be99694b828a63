#include "exporter/service/web.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/log.h"

#define RESTART_PAUSE SECOND
/* One process after another that ends in the same way within this time is one fault. */
#define SHORT_LIFE (60 * SECOND)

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

void web_restart(struct web *web)
{
    stop(web);
    web->due_ns = web->setup ? 0 : INT64_MAX;
}

static void log_loss(int status)
{
    if (WIFSTOPPED(status))
        log_warn("the HTTP process was stopped; starting another");
    else
        log_warn("the HTTP process ended with %s %d; starting another",
                 WIFSIGNALED(status) ? "signal" : "status",
                 WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
}

/* One that is stopped answers nobody, and anyone with its user id can stop it. */
static void notice_loss(struct web *web, int64_t now_ns)
{
    pid_t pid = *web->pid;
    int status;

    if (pid <= 0 || waitpid(pid, &status, WNOHANG | WUNTRACED) != pid)
        return;
    if (status != web->last_status || now_ns - web->started_ns > SHORT_LIFE)
        log_loss(status);
    web->last_status = status;
    if (WIFSTOPPED(status))
        stop(web);
    *web->pid = 0;
    ++*web->losses;
    web->due_ns = web->started_ns + RESTART_PAUSE;
}

int web_tend(struct web *web, int snapshot)
{
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);

    notice_loss(web, now_ns);
    if (now_ns < web->due_ns)
        return 0;
    pid_t pid = http_process_start(web->setup, snapshot);
    if (pid < 0 && pid != web->error)
        log_error("cannot start the HTTP process: %s", strerror(-pid));
    *web->pid = GREATER(pid, 0);
    web->error = LESSER(pid, 0);
    web->started_ns = now_ns;
    web->due_ns = pid < 0 ? now_ns + RESTART_PAUSE : INT64_MAX;
    return web->error;
}

void web_close(struct web *web)
{
    stop(web);
    http_setup_free(web->setup);
    web->setup = NULL;
}
