#include "exporter/commands/session.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collectors/kernel/capture.h"
#include "collectors/switches.h"
#include "common/log.h"
#include "common/text.h"
#include "common/thread.h"
#include "exporter/service/loans.h"

#define RESTORE_PATIENCE (2 * SECOND)

struct restoration {
    struct settings settings;
    bool at_exit, among_private_directories;
};

int session_watch_signals(void)
{
    sigset_t signals;

    (void)sigemptyset(&signals);
    (void)sigaddset(&signals, SIGINT);
    (void)sigaddset(&signals, SIGTERM);
    (void)sigaddset(&signals, SIGHUP);
    (void)sigaddset(&signals, SIGCHLD);
    (void)sigprocmask(SIG_BLOCK, &signals, NULL);
    (void)signal(SIGCHLD, SIG_DFL);
    /* A reader that has gone must not end us before the switches are put back. */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    int fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    if (fd >= 0)
        return fd;
    int error = errno;
    log_error("cannot watch signals: %s", strerror(error));
    return -error;
}

static int open_kernel(struct settings *settings, struct kernel **kernel)
{
    if (*settings->replay)
        return replay_kernel_new(settings->replay, settings, kernel);
    int result = live_kernel_new(settings->path_rootfs, kernel);
    if (result < 0)
        log_error("--path.rootfs %s: %s", settings->path_rootfs, strerror(-result));
    return result;
}

int session_open(struct session *session, const struct settings *settings, bool is_service)
{
    struct environment *env = &session->plan.env;

    session->settings = *settings;
    session->loan = -1;
    if (!is_service)
        session->settings.hwcnt_hold = HOLD_ALWAYS;
    session->signals = session_watch_signals();
    if (session->signals < 0)
        return session->signals;
    env->settings = &session->settings;
    env->replay = *settings->replay != '\0';
    int result = open_kernel(&session->settings, &env->kernel);
    if (result == 0)
        result = runtime_directory_open(&session->runtime, settings->path_runtime);
    if (result == 0 && !is_service && !env->replay && settings->collector_on[COLLECTOR_HWCNT])
        session->loan = loans_borrow(settings->path_runtime);
    if (result == 0)
        (void)text_copy(session->settings.path_runtime, sizeof(settings->path_runtime),
                        session->runtime.path);
    return result;
}

static void restore(void *argument)
{
    struct restoration *restoration = argument;

    if (restoration->among_private_directories)
        runtime_directories_clear_abandoned(&restoration->settings);
    switches_restore(&restoration->settings, restoration->at_exit);
    free(restoration);
}

/* A switch can hang like any other file of a driver, and must hold up neither start nor exit. */
static void restore_switches(const struct session *session, bool at_exit)
{
    struct restoration *restoration =
        session->plan.env.look_only ? NULL : malloc(sizeof(*restoration));

    if (!restoration)
        return;
    *restoration =
        (struct restoration){session->settings, at_exit, session->runtime.is_temporary && !at_exit};
    int errand = errand_start(restore, restoration);
    if (errand < 0)
        restore(restoration);
    else if (!errand_wait(errand, RESTORE_PATIENCE))
        log_warn("a kernel switch does not answer, and is not put back yet");
}

int session_start(struct session *session, publisher *publish, void *context)
{
    restore_switches(session, false);
    session->plan.publish = publish;
    session->plan.context = context;
    int result = monitor_new(&session->plan, &session->monitor);
    session->plan.env.kernel = NULL;
    if (result == 0)
        result = monitor_start(session->monitor);
    if (result < 0)
        log_error("cannot start sampling: %s", strerror(-result));
    return result;
}

void session_stop(struct session *session)
{
    monitor_free(session->monitor);
    if (session->monitor)
        restore_switches(session, true);
    session->monitor = NULL;
}

void session_close(struct session *session)
{
    session_stop(session);
    kernel_free(session->plan.env.kernel);
    session->plan.env.kernel = NULL;
    runtime_directory_close(&session->runtime);
    if (session->plan.env.settings && session->loan >= 0)
        (void)close(session->loan);
    session->loan = -1;
}

static int spawn(const struct session *session, char **child, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none, ignored_by_us;

    (void)sigemptyset(&none);
    (void)sigemptyset(&ignored_by_us);
    (void)sigaddset(&ignored_by_us, SIGPIPE);
    (void)sigaddset(&ignored_by_us, SIGXFSZ);
    (void)posix_spawnattr_init(&attributes);
    (void)posix_spawnattr_setsigmask(&attributes, &none);
    (void)posix_spawnattr_setsigdefault(&attributes, &ignored_by_us);
    (void)posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    (void)posix_spawn_file_actions_init(&actions);
    if (session->owns_standard_output)
        (void)posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    int error = posix_spawnp(pid, child[0], &actions, &attributes, child, environ);
    (void)posix_spawn_file_actions_destroy(&actions);
    (void)posix_spawnattr_destroy(&attributes);
    return -error;
}

/* False at the deadline. */
static bool next_signal(int signals, int64_t deadline_ns, struct signalfd_siginfo *info)
{
    while (read(signals, info, sizeof(*info)) != sizeof(*info)) {
        struct pollfd wanted = {.fd = signals, .events = POLLIN};

        if (clock_ns(CLOCK_MONOTONIC) >= deadline_ns)
            return false;
        (void)poll_until(&wanted, 1, deadline_ns);
    }
    return true;
}

static int run_child(struct session *session, char **child)
{
    struct signalfd_siginfo info;
    pid_t pid;
    int status, result = spawn(session, child, &pid);

    if (result < 0) {
        log_error("cannot run %s: %s", child[0], strerror(-result));
        session->child_failed_to_start = true;
        return result == -ENOENT ? 127 : 126;
    }
    while (waitpid(pid, &status, WNOHANG) != pid) {
        /* The terminal has already sent its own signals to the child. */
        if (next_signal(session->signals, INT64_MAX, &info) && info.ssi_signo != SIGCHLD &&
            info.ssi_code != SI_KERNEL)
            (void)kill(pid, (int)info.ssi_signo);
    }
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

int session_run(struct session *session, char **child)
{
    int64_t duration_ns = session->settings.duration;
    int64_t deadline_ns = duration_ns ? clock_ns(CLOCK_MONOTONIC) + duration_ns : INT64_MAX;
    struct signalfd_siginfo info;
    int status = EXIT_SUCCESS;

    if (child)
        status = run_child(session, child);
    while (!child && next_signal(session->signals, deadline_ns, &info) && info.ssi_signo == SIGCHLD)
        ;
    monitor_flush(session->monitor);
    return status;
}
