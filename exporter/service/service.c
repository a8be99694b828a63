/* The service: samples into shared memory, and keeps an HTTP process serving it. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "common/log.h"
#include "exporter/commands/commands.h"
#include "exporter/commands/session.h"
#include "exporter/core/snapshot_file.h"
#include "exporter/service/loans.h"
#include "exporter/service/notify.h"
#include "exporter/service/textfile.h"
#include "exporter/service/web.h"

struct service {
    int argc;
    char **argv;
    struct settings given; /* before a session adapted them */
    struct session session;
    struct service_state state;
    struct snapshot_file *metrics, *private_rows;
    struct web web;
    struct textfile textfile;
    struct loans loans;
    struct pollfd watched[1 + LOAN_DESCRIPTORS]; /* signals, then the loans */
    int64_t watchdog_ns, watchdog_due_ns;
    _Atomic uint32_t fresh_until_seconds; /* when the latest snapshot goes stale */
};

static void publish(void *context, const struct snapshot *metrics,
                    const struct snapshot *private_rows)
{
    struct service *service = context;

    snapshot_file_write(service->metrics, metrics);
    snapshot_file_write(service->private_rows, private_rows);
    service->fresh_until_seconds = (uint32_t)(snapshot_fresh_until(metrics) / SECOND);
}

static int create_snapshots(struct service *service)
{
    const struct runtime_directory *runtime = &service->session.runtime;
    int result = runtime_directory_claim(runtime);

    if (result == -EBUSY) {
        log_error("another mali-exporter is running with %s; a second one needs its own "
                  "--path.runtime and --web.listen-address",
                  runtime->path);
        return result;
    }
    if (result == 0)
        result = snapshot_file_create(runtime->fd, METRICS_FILE, &service->metrics);
    if (result == 0)
        result = snapshot_file_create(runtime->fd, PRIVATE_FILE, &service->private_rows);
    if (result < 0)
        log_error("cannot create the snapshot in %s: %s", runtime->path, strerror(-result));
    return result;
}

static void remove_snapshot(const struct service *service, struct snapshot_file *file,
                            const char *name)
{
    if (file)
        (void)unlinkat(service->session.runtime.fd, name, 0);
    snapshot_file_close(file);
}

/* Checks both outputs before it changes either. */
static int configure_outputs(struct service *service, const struct settings *settings)
{
    struct textfile textfile = {0};
    int result = textfile_open(&textfile, settings);

    if (result == 0)
        result = web_configure(&service->web, settings);
    if (result < 0) {
        textfile_close(&textfile);
        return result;
    }
    if (strcmp(settings->textfile_directory, service->given.textfile_directory) != 0)
        textfile_remove(&service->textfile);
    textfile_close(&service->textfile);
    service->textfile = textfile;
    return 0;
}

static void offer_loans(struct service *service)
{
    service->watched[0] = (struct pollfd){.fd = service->session.signals, .events = POLLIN};
    service->loans = (struct loans){service->watched + 1, &service->state.counters_lent};
    int result = loans_open(&service->loans, service->session.runtime.path);
    if (result < 0)
        log_warn("commands cannot borrow the counters: no socket in %s: %s",
                 service->session.runtime.path, strerror(-result));
}

static int start(struct service *service)
{
    struct session *session = &service->session;
    int result = session_open(session, &service->given, true);

    if (result == 0 && session->runtime.is_temporary)
        log_info("%s is not ours alone to write to (%s); using %s", service->given.path_runtime,
                 strerror(-session->runtime.refusal), session->runtime.path);
    service->web.directory = session->runtime.fd;
    session->plan.env.service = &service->state;
    if (result == 0)
        result = configure_outputs(service, &session->settings);
    if (result == 0)
        result = create_snapshots(service);
    if (result < 0)
        return result;
    offer_loans(service);
    result = session_start(session, publish, service);
    return result < 0 ? result : web_tend(&service->web);
}

static void stop(struct service *service)
{
    web_close(&service->web);
    /* Without a snapshot we never ran, and the file may be another service's. */
    if (service->metrics)
        textfile_remove(&service->textfile);
    textfile_close(&service->textfile);
    session_stop(&service->session);
    loans_close(&service->loans, service->session.runtime.path);
    remove_snapshot(service, service->metrics, METRICS_FILE);
    remove_snapshot(service, service->private_rows, PRIVATE_FILE);
    session_close(&service->session);
}

static bool same_settings(const struct settings *a, const struct settings *b)
{
    /* Both were zeroed before they were filled. */
    return memcmp((const char *)a, (const char *)b, sizeof(*a)) == 0;
}

static int apply(struct service *service, const struct settings *settings)
{
    const struct settings *given = &service->given;
    struct session *session = &service->session;

    if (strcmp(settings->path_rootfs, given->path_rootfs) != 0 ||
        strcmp(settings->path_runtime, given->path_runtime) != 0) {
        log_error("path.rootfs and path.runtime change only with a restart");
        return -EINVAL;
    }
    int result = configure_outputs(service, settings);
    if (result < 0 || same_settings(settings, given))
        return result;
    memcpy(&service->given, settings, sizeof(*settings));
    log_configure((enum log_level)settings->log_level, settings->log_syslog);
    /* A capture dictates how it is sampled. */
    if (session->plan.env.replay)
        return 0;
    session->settings = *settings;
    memcpy(session->settings.path_runtime, session->runtime.path, sizeof(settings->path_runtime));
    return monitor_reconfigure(session->monitor, &session->settings);
}

static void reload(struct service *service)
{
    struct invocation invocation;
    char error[1024];
    int result = config_load(service->argc, service->argv, &invocation, error, sizeof(error));

    if (result < 0)
        log_error("%s", error);
    else
        result = apply(service, &invocation.settings);
    if (result < 0)
        log_error("not reloaded: the old settings stay");
    else
        log_info("reloaded");
}

/* Only while snapshots keep coming, so that systemd restarts a service that has hung. */
static void feed_watchdog(struct service *service)
{
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);

    if (now_ns < service->watchdog_due_ns)
        return;
    if (now_ns / SECOND <= service->fresh_until_seconds)
        notify("WATCHDOG=1");
    service->watchdog_due_ns = now_ns + service->watchdog_ns / 3;
}

/* Returns false when it is time to stop. */
static bool handle_signals(struct service *service)
{
    struct signalfd_siginfo info;

    while (read(service->session.signals, &info, sizeof(info)) == sizeof(info)) {
        if (info.ssi_signo == SIGTERM || info.ssi_signo == SIGINT)
            return false;
        if (info.ssi_signo == SIGHUP)
            reload(service);
    }
    return true;
}

static void serve(struct service *service)
{
    while (handle_signals(service)) {
        (void)web_tend(&service->web);
        feed_watchdog(service);
        int64_t due_ns = textfile_tend(&service->textfile, service->metrics);

        due_ns = LESSER(due_ns, LESSER(service->web.due_ns, service->watchdog_due_ns));
        if (poll_until(service->watched, COUNT_OF(service->watched), due_ns) > 0)
            loans_serve(&service->loans, service->session.monitor);
    }
}

int service_main(const struct invocation *invocation, int argc, char **argv)
{
    /* Static, because a collector that is stuck can outlive this function. */
    static struct service service;

    service.argc = argc;
    service.argv = argv;
    memcpy(&service.given, &invocation->settings, sizeof(service.given));
    service.state.started_ns = clock_ns(CLOCK_REALTIME);
    service.web.pid = &service.state.http_pid;
    service.watchdog_ns = notify_watchdog_ns();
    service.watchdog_due_ns = service.watchdog_ns ? 0 : INT64_MAX;

    int result = start(&service);
    if (result == 0) {
        notify("READY=1");
        serve(&service);
        notify("STOPPING=1");
    }
    stop(&service);
    return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
