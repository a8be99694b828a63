#include "exporter/http/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/log.h"
#include "common/text.h"
#include "exporter/http/handover.h"

#define HANDOVER_SECONDS 5

struct http_setup {
    struct handover handover;
    struct secrets secrets;
    char address[sizeof(((struct settings *)0)->web_listen_address)];
};

static int find_sockets(struct http_setup *setup, const struct http_setup *previous)
{
    const struct listeners *held = previous ? &previous->handover.listeners : NULL;
    struct listeners *listeners = &setup->handover.listeners;
    int error = listeners_from_systemd(listeners);

    if (error < 0 || listeners->count > 0)
        return error;
    if (previous && strcmp(previous->address, setup->address) == 0)
        return listeners_share(listeners, held);
    return listeners_open(listeners, setup->address, held);
}

int http_setup_new(const struct settings *settings, const struct http_setup *previous,
                   struct http_setup **result)
{
    struct http_setup *setup = calloc(1, sizeof(*setup));

    if (!setup) {
        log_error("cannot prepare the HTTP process: %s", strerror(ENOMEM));
        return -ENOMEM;
    }

    struct handover *handover = &setup->handover;

    handover->service = getpid();
    handover->log_level = settings->log_level;
    handover->log_syslog = settings->log_syslog;
    (void)text_copy(handover->auth_user, sizeof(handover->auth_user), settings->web_auth_user);
    (void)text_copy(setup->address, sizeof(setup->address), settings->web_listen_address);

    int error = secrets_load(settings, &setup->secrets);

    if (error == 0)
        error = identity_choose(settings->web_user, &handover->identity);
    if (error == 0)
        error = find_sockets(setup, previous);
    if (error < 0) {
        http_setup_free(setup);
        return error;
    }
    listeners_log(&handover->listeners, setup->secrets.text[SECRET_CERTIFICATE] != NULL);
    *result = setup;
    return 0;
}

void http_setup_free(struct http_setup *setup)
{
    if (!setup)
        return;
    listeners_close(&setup->handover.listeners);
    secrets_free(&setup->secrets);
    free(setup);
}

/* The one variable that is passed on, since the program might not load without it. */
static char *library_path(void)
{
    for (char **variable = environ; variable && *variable; variable++)
        if (text_after(*variable, "LD_LIBRARY_PATH="))
            return *variable;
    return NULL;
}

/* The parent has threads, so only async-signal-safe calls can be made here. */
static _Noreturn void become_http_process(const struct handover *handover, int channel,
                                          char *const *environment)
{
    static const char failure[] = "mali-exporter: cannot run /proc/self/exe\n";
    static const char *const arguments[] = {"mali-exporter", HTTP_PROCESS_ARGUMENT, NULL};

    for (unsigned i = 0; i < handover->listeners.count; i++)
        (void)fcntl(handover->listeners.sockets[i], F_SETFD, 0);
    (void)fcntl(handover->snapshot, F_SETFD, 0);
    (void)dup2(channel, STDIN_FILENO);
    (void)fcntl(STDIN_FILENO, F_SETFD, 0);
    /* This is the running binary even after an upgrade has replaced its file. */
    (void)execve("/proc/self/exe", (char *const *)arguments, environment);
    (void)!write(STDERR_FILENO, failure, sizeof(failure) - 1);
    _exit(127);
}

pid_t http_process_start(const struct http_setup *setup, int snapshot_fd)
{
    static const struct timeval patience = {.tv_sec = HANDOVER_SECONDS};
    char *const environment[] = {library_path(), NULL};
    struct handover handover = setup->handover;
    int channel[2];

    handover.snapshot = snapshot_fd;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) < 0)
        return -errno;
    (void)setsockopt(channel[0], SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));

    pid_t child = fork();
    int error = child < 0 ? -errno : 0;

    if (child == 0)
        become_http_process(&handover, channel[1], environment);
    (void)close(channel[1]);
    if (error == 0)
        error = handover_send(channel[0], &handover, &setup->secrets);
    (void)close(channel[0]);
    if (error < 0 && child > 0) {
        (void)kill(child, SIGKILL);
        (void)waitpid(child, NULL, 0);
    }
    return error < 0 ? error : child;
}
