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
#include "exporter/service/loans.h"
#include "exporter/service/notify.h"
#include "exporter/service/snapshots.h"
#include "exporter/service/textfile.h"
#include "exporter/service/web.h"

#define RUNTIME_CHECK_PERIOD (10 * SECOND)
/* A reload drops connections, so a storm of them must leave time to serve. */
#define RELOAD_PAUSE SECOND

struct service {
    int argc;
    char **argv;
    struct settings given; /* before a session adapted them */
    struct session session;
    struct service_state state;
    struct snapshots snapshots;
    struct web web;
    struct textfile textfile;
    struct loans loans;
    struct pollfd watched[1 + LOAN_DESCRIPTORS]; /* signals, then the loans */
    int64_t watchdog_ns, watchdog_due_ns;
    int64_t reload_due_ns, reloaded_ns;
    _Atomic int64_t tick_ns,
        fresh_until_ns; /* when the latest snapshot was taken, and goes stale */
};

static void publish(void *context, const struct snapshot *metrics,
                    const struct snapshot *private_rows)
{
    struct service *service = context;

    snapshots_write(&service->snapshots, metrics, private_rows);
    service->fresh_until_ns = snapshot_fresh_until(metrics);
    if (!metrics->header.flushed || !service->tick_ns)
        service->tick_ns = metrics->header.sampled_ns;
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
    loans_close(&service->loans, service->session.runtime.path);
    service->state.counters_lent = false;
    service->loans = (struct loans){service->watched + 1, &service->state.counters_lent};
    int result = loans_open(&service->loans, service->session.runtime.path);
    if (result < 0)
        log_warn("commands cannot borrow the counters: no socket in %s: %s",
                 service->session.runtime.path, strerror(-result));
}

static int move_in(struct service *service)
{
    struct runtime_directory *runtime = &service->session.runtime;
    bool was_ours = runtime_directory_is_ours(runtime);
    int result = runtime_directory_claim(runtime);

    if (result == 0 && !was_ours)
        offer_loans(service);
    if (result == 0)
        result = snapshots_create(&service->snapshots, runtime->fd);
    service->state.runtime_error = result;
    return result;
}

static int create_snapshots(struct service *service)
{
    const char *path = service->session.runtime.path;
    int result = move_in(service);

    if (result == -EBUSY)
        log_error("another mali-exporter is running with %s; a second one needs its own "
                  "--path.runtime and --web.listen-address",
                  path);
    else if (result < 0 && snapshots_create_nameless(&service->snapshots) == 0)
        return 0;
    else if (result < 0)
        log_error("cannot create the snapshot in %s: %s", path, strerror(-result));
    return result;
}

/* For a directory that was full or has been deleted. Collectors start again to record switches. */
static void tend_runtime_directory(struct service *service)
{
    struct session *session = &service->session;

    if ((runtime_directory_is_ours(&session->runtime) &&
         snapshots_are_in(&service->snapshots, session->runtime.fd)) ||
        move_in(service) < 0)
        return;
    log_warn("the files in %s were missing, and are made again", session->runtime.path);
    if (session->plan.env.replay)
        monitor_flush(session->monitor);
    else
        (void)monitor_reconfigure(session->monitor, &session->settings);
    web_restart(&service->web);
}

static int start(struct service *service)
{
    struct session *session = &service->session;
    int result = session_open(session, &service->given, true);

    if (result == 0 && session->runtime.is_temporary)
        log_info("%s is not ours alone to write to (%s); using %s", service->given.path_runtime,
                 strerror(-session->runtime.refusal), session->runtime.path);
    for (size_t i = 0; i < COUNT_OF(service->watched); i++)
        service->watched[i] = (struct pollfd){.fd = i ? -1 : session->signals, .events = POLLIN};
    session->plan.env.service = &service->state;
    if (result == 0)
        result = configure_outputs(service, &session->settings);
    if (result == 0)
        result = create_snapshots(service);
    if (result < 0)
        return result;
    result = session_start(session, publish, service);
    return result < 0 ? result : web_tend(&service->web, service->snapshots.files.readable);
}

static void stop(struct service *service)
{
    web_close(&service->web);
    /* Without a snapshot we never ran, and the file may be another service's. */
    if (service->snapshots.files.metrics)
        textfile_remove(&service->textfile);
    textfile_close(&service->textfile);
    session_stop(&service->session);
    loans_close(&service->loans, service->session.runtime.path);
    snapshots_remove(&service->snapshots, service->session.runtime.fd);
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

/* Just before the last tick within this time, so that the timer's slack joins the two wake-ups. */
static int64_t on_a_tick_within(const struct service *service, int64_t period_ns)
{
    int64_t due_ns = clock_ns(CLOCK_MONOTONIC) + period_ns;
    int64_t interval_ns = service->session.settings.sampling_interval;

    if (period_ns < 2 * interval_ns || service->session.plan.env.replay)
        return due_ns;
    return due_ns - (due_ns - service->tick_ns) % interval_ns - 500 * MICROSECOND;
}

/* Only while snapshots keep coming, so that systemd restarts a service that has hung. */
static void feed_watchdog(struct service *service)
{
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);

    if (now_ns < service->watchdog_due_ns)
        return;
    if (now_ns <= service->fresh_until_ns)
        notify("WATCHDOG=1");
    service->watchdog_due_ns = on_a_tick_within(service, service->watchdog_ns / 3);
}

/* Returns false when it is time to stop. */
static bool handle_signals(struct service *service)
{
    struct signalfd_siginfo info;

    while (read(service->session.signals, &info, sizeof(info)) == sizeof(info)) {
        if (info.ssi_signo == SIGTERM || info.ssi_signo == SIGINT)
            return false;
        if (info.ssi_signo == SIGHUP)
            service->reload_due_ns = service->reloaded_ns + RELOAD_PAUSE;
    }
    if (clock_ns(CLOCK_MONOTONIC) >= service->reload_due_ns) {
        reload(service);
        service->reloaded_ns = clock_ns(CLOCK_MONOTONIC);
        service->reload_due_ns = INT64_MAX;
    }
    return true;
}

static void wait_for_work(struct service *service, int64_t due_ns)
{
    due_ns = LESSER(due_ns, LESSER(service->web.due_ns, service->watchdog_due_ns));
    due_ns = LESSER(due_ns, service->reload_due_ns);
    int ready = poll_until(service->watched, COUNT_OF(service->watched), due_ns);

    if (ready > 0 && service->loans.watched)
        loans_serve(&service->loans, service->session.monitor);
    /* With no memory or descriptors left, polling itself fails, and this must not spin. */
    if (ready < 0 && errno != EINTR)
        (void)poll(NULL, 0, 100);
}

static void serve(struct service *service)
{
    const struct snapshot_files *files = &service->snapshots.files;

    while (handle_signals(service)) {
        tend_runtime_directory(service);
        (void)web_tend(&service->web, files->readable);
        feed_watchdog(service);
        int64_t textfile_ns = textfile_tend(&service->textfile, files->metrics);
        int64_t runtime_ns = on_a_tick_within(service, RUNTIME_CHECK_PERIOD);

        wait_for_work(service, LESSER(textfile_ns, runtime_ns));
    }
}

int service_main(const struct invocation *invocation, int argc, char **argv)
{
    /* Static, because a collector that is stuck can outlive this function. */
    static struct service service;

    log_in_background();
    (void)pthread_mutex_init(&service.snapshots.lock, NULL);
    service.argc = argc;
    service.argv = argv;
    memcpy(&service.given, &invocation->settings, sizeof(service.given));
    service.state.started_ns = clock_ns(CLOCK_REALTIME);
    service.web.pid = &service.state.http_pid;
    service.web.losses = &service.state.http_losses;
    service.reload_due_ns = INT64_MAX;
    service.watchdog_ns = notify_watchdog_ns();
    service.watchdog_due_ns = service.watchdog_ns ? 0 : INT64_MAX;

    int result = start(&service);
    if (result == 0) {
        notify("READY=1");
        serve(&service);
        notify("STOPPING=1");
    }
    stop(&service);
    log_finish();
    return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
