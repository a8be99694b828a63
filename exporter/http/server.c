#include "exporter/http/server.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "common/base.h"
#include "exporter/http/clients.h"
#include "exporter/http/tls.h"

/* Left to itself the kernel would hold megabytes for each client that asks and never reads. */
#define SEND_BUFFER (64 << 10)
#define RECEIVE_BUFFER (16 << 10)
#define FINISHING_TIME (200 * MILLISECOND)
#define ACCEPT_PAUSE (100 * MILLISECOND)

enum {
    WAIT_LIBRARY,
    WAIT_STOP,
    WAIT_LISTENERS
};

struct server {
    struct MHD_Daemon *daemon;
    struct routes *routes;
    bool verifies_clients;
    struct clients clients;
};

static int64_t now(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

static struct client *client_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static void on_connection(void *context, struct MHD_Connection *connection, void **client,
                          enum MHD_ConnectionNotificationCode event)
{
    struct server *server = context;

    if (event != MHD_CONNECTION_NOTIFY_STARTED) {
        clients_remove(&server->clients, *client);
        return;
    }

    int socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;

    *client = clients_add(&server->clients, socket, now());
    if (server->verifies_clients && tls_require_client_certificate(connection) < 0)
        client_give_up(*client);
}

static void *on_request_line(void *context, const char *target, struct MHD_Connection *connection)
{
    (void)context;
    (void)target;
    client_begin_request(client_of(connection), now());
    return NULL;
}

/* Called after the headers and again at the request's end. Only then can it be kept alive. */
static mhd_result on_request(void *context, struct MHD_Connection *connection, const char *path,
                             const char *method, const char *version, const char *body,
                             size_t *body_size, /* NOLINT(readability-non-const-parameter) */
                             void **headers_seen)
{
    struct server *server = context;
    struct answer answer;

    (void)version;
    (void)body;
    if (*body_size != 0)
        return MHD_NO;
    if (*headers_seen) {
        answer = routes_answer(server->routes, connection, path);
    } else if (!routes_refuse_early(server->routes, connection, method, &answer)) {
        *headers_seen = server;
        return MHD_YES;
    }
    if (!answer.response)
        return MHD_NO;
    clients_begin_answer(&server->clients, client_of(connection), answer.response, answer.size,
                         now());
    return MHD_queue_response(connection, answer.status, answer.response);
}

static void on_answered(void *context, struct MHD_Connection *connection, void **headers_seen,
                        enum MHD_RequestTerminationCode reason)
{
    (void)context;
    (void)headers_seen;
    (void)reason;
    client_rest(client_of(connection), now());
}

struct server *server_new(struct routes *routes, const struct secrets *secrets)
{
    char *const *pem = secrets->text;
    struct MHD_OptionItem tls[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, pem[SECRET_CERTIFICATE]},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, pem[SECRET_KEY]},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, (void *)TLS_PRIORITIES},
        {pem[SECRET_CLIENT_CA] ? MHD_OPTION_HTTPS_MEM_TRUST : MHD_OPTION_END, 0,
         pem[SECRET_CLIENT_CA]},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned flags = MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET;
    struct server *server = calloc(1, sizeof(*server));

    if (!server)
        return NULL;
    if (pem[SECRET_CERTIFICATE])
        flags |= MHD_USE_TLS;
    else
        tls[0].option = MHD_OPTION_END;
    server->routes = routes;
    server->verifies_clients = pem[SECRET_CLIENT_CA] != NULL;
    /* clang-format off */
    server->daemon = MHD_start_daemon(flags, 0, NULL, NULL, on_request, server,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)CLIENT_PLACES,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
        MHD_OPTION_URI_LOG_CALLBACK, on_request_line, server,
        MHD_OPTION_NOTIFY_COMPLETED, on_answered, server,
        MHD_OPTION_ARRAY, tls,
        MHD_OPTION_END);
    /* clang-format on */
    if (server->daemon)
        return server;
    free(server);
    return NULL;
}

void server_free(struct server *server)
{
    if (!server)
        return;
    MHD_stop_daemon(server->daemon);
    free(server);
}

/* Connections inherit these from the socket that accepts them. */
static void limit_buffers(int listener)
{
    static const int send = SEND_BUFFER, receive = RECEIVE_BUFFER;

    (void)setsockopt(listener, SOL_SOCKET, SO_SNDBUF, &send, sizeof(send));
    (void)setsockopt(listener, SOL_SOCKET, SO_RCVBUF, &receive, sizeof(receive));
}

/* False if there are no resources for it, which leaves the listener readable. */
static bool accept_client(struct server *server, int listener)
{
    struct sockaddr_storage peer;
    socklen_t length = sizeof(peer);
    int socket = accept4(listener, (struct sockaddr *)&peer, &length, SOCK_NONBLOCK | SOCK_CLOEXEC);

    if (socket < 0)
        return errno != EMFILE && errno != ENFILE && errno != ENOMEM && errno != ENOBUFS;
    /* The library closes the socket even if it fails. */
    (void)MHD_add_connection(server->daemon, socket, (struct sockaddr *)&peer, length);
    return true;
}

static int wait_for(struct server *server, struct pollfd *waits, unsigned count, int64_t until_ns)
{
    int64_t now_ns = now(), deadline_ns = clients_expire(&server->clients, now_ns);
    MHD_UNSIGNED_LONG_LONG unused;
    int timeout = -1;

    deadline_ns = LESSER(deadline_ns, until_ns);
    /* The library has no timeouts of its own here, so asking for one means that it has work. */
    if (MHD_get_timeout(server->daemon, &unused) || deadline_ns <= now_ns)
        timeout = 0;
    else if (deadline_ns != INT64_MAX)
        timeout = (int)((deadline_ns - now_ns) / MILLISECOND) + 1;
    return poll(waits, count, timeout) < 0 && errno != EINTR ? -errno : 0;
}

static void finish_requests(struct server *server, struct pollfd *waits)
{
    int64_t until_ns = now() + FINISHING_TIME;

    (void)MHD_run(server->daemon);
    while (clients_busy(&server->clients) > 0 && now() < until_ns &&
           wait_for(server, &waits[WAIT_LIBRARY], 1, until_ns) == 0)
        (void)MHD_run(server->daemon);
}

int server_run(struct server *server, const struct listeners *listeners, int stop)
{
    int library = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    struct pollfd waits[WAIT_LISTENERS + MAX_LISTENERS] = {
        [WAIT_LIBRARY] = {.fd = library, .events = POLLIN},
        [WAIT_STOP] = {.fd = stop, .events = POLLIN},
    };
    bool paused = false;

    for (unsigned i = 0; i < listeners->count; i++) {
        limit_buffers(listeners->sockets[i]);
        waits[WAIT_LISTENERS + i] = (struct pollfd){.fd = listeners->sockets[i], .events = POLLIN};
    }
    for (;;) {
        unsigned count = WAIT_LISTENERS + (paused ? 0 : listeners->count);
        int error = wait_for(server, waits, count, paused ? now() + ACCEPT_PAUSE : INT64_MAX);

        if (error < 0)
            return error;
        if (waits[WAIT_STOP].revents)
            break;
        paused = false;
        for (unsigned i = WAIT_LISTENERS; i < count; i++)
            if (waits[i].revents && !accept_client(server, waits[i].fd))
                paused = true;
        (void)MHD_run(server->daemon);
    }
    finish_requests(server, waits);
    return 0;
}
