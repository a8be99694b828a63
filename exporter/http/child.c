/* The HTTP process, from exec until it serves: it gives up everything before it reads a request. */
#include "exporter/http/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/log.h"
#include "common/text.h"
#include "exporter/http/handover.h"
#include "exporter/http/mhd.h"
#include "exporter/http/server.h"
#include "exporter/http/syscalls.h"

struct child {
    struct handover handover;
    struct secrets secrets;
    struct snapshot_file *file;
    struct routes *routes;
    struct server *server;
};

/* A terminal sends SIGINT and SIGHUP to both processes, but they are for the service. */
static int reset_signals(struct child *child)
{
    sigset_t none;

    (void)child;
    for (int number = 1; number < NSIG; number++) {
        bool ignored = number == SIGINT || number == SIGHUP || number == SIGPIPE;

        (void)signal(number, ignored ? SIG_IGN : SIG_DFL);
    }
    (void)sigemptyset(&none);
    return sigprocmask(SIG_SETMASK, &none, NULL) < 0 ? -errno : 0;
}

static int load_library(struct child *child)
{
    (void)child;
    return late_load(MICROHTTPD);
}

static int map_snapshot(struct child *child)
{
    if ((fcntl(child->handover.snapshot, F_GETFL) & O_ACCMODE) != O_RDONLY)
        return -EBADF;
    return snapshot_file_map(child->handover.snapshot, &child->file);
}

/* Whatever came through exec lacks FD_CLOEXEC, and whatever a library has opened since has it. */
static int close_inherited(struct child *child)
{
    const struct listeners *listeners = &child->handover.listeners;
    DIR *directory = opendir("/proc/self/fd");

    if (!directory)
        return -errno;
    for (unsigned i = 0; i < listeners->count; i++)
        (void)fcntl(listeners->sockets[i], F_SETFD, FD_CLOEXEC);
    for (const struct dirent *entry; (entry = readdir(directory));) {
        const char *name = entry->d_name;
        uint64_t fd;

        if (text_take_u64(&name, &fd) && fd > STDERR_FILENO && fcntl((int)fd, F_GETFD) == 0)
            (void)close((int)fd);
    }
    (void)closedir(directory);
    (void)dup2(STDERR_FILENO, STDOUT_FILENO);
    return chdir("/") < 0 ? -errno : 0;
}

static int drop_privileges(struct child *child)
{
    return privileges_drop(&child->handover.identity);
}

/* Changing user cancels this, so it comes after. */
static int tie_to_service(struct child *child)
{
    if (prctl(PR_SET_PDEATHSIG, (unsigned long)SIGKILL, 0UL, 0UL, 0UL) < 0)
        return -errno;
    return getppid() == child->handover.service ? 0 : -ESRCH;
}

static int make_server(struct child *child)
{
    child->routes =
        routes_new(child->file, child->handover.auth_user, child->secrets.text[SECRET_PASSWORD]);
    if (!child->routes)
        return -ENOMEM;
    child->server = server_new(child->routes, &child->secrets, &child->handover.listeners);
    return child->server ? 0 : -EINVAL;
}

/* Many a board's kernel is built without seccomp filters. */
static int confine(struct child *child)
{
    int error = syscalls_confine(child->secrets.text[SECRET_CERTIFICATE] != NULL);

    if (error < 0)
        log_warn("the HTTP process's system calls cannot be confined: %s", strerror(-error));
    return 0;
}

static int serve(struct child *child)
{
    return server_run(child->server);
}

static int run(struct child *child)
{
    static const struct {
        int (*take)(struct child *);
        const char *purpose;
    } steps[] = {
        {reset_signals, "set up its signals"},
        {load_library, "load libmicrohttpd"},
        {map_snapshot, "map the snapshot"},
        {close_inherited, "close its other descriptors"},
        {drop_privileges, "give up its privileges"},
        {tie_to_service, "find the service"},
        {make_server, "start libmicrohttpd"},
        {confine, "confine itself"},
        {serve, "wait for clients"},
    };

    (void)prctl(PR_SET_NAME, "mali-http", 0UL, 0UL, 0UL);
    log_configure(child->handover.log_level, child->handover.log_syslog);
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        int error = steps[i].take(child);

        if (error < 0) {
            log_error("the HTTP process cannot %s: %s", steps[i].purpose, strerror(-error));
            return error;
        }
    }
    return 0;
}

int http_process_main(void)
{
    struct child child = {.file = NULL};
    int error = handover_receive(STDIN_FILENO, &child.handover, &child.secrets);

    if (error < 0)
        log_error(HTTP_PROCESS_ARGUMENT " is only for the service to use: %s", strerror(-error));
    else
        error = run(&child);
    server_free(child.server);
    routes_free(child.routes);
    snapshot_file_close(child.file);
    secrets_free(&child.secrets);
    return error < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
