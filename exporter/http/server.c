#include "exporter/http/server.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "common/base.h"
#include "exporter/http/peers.h"
#include "exporter/http/tls.h"

/* Left to itself the kernel would hold megabytes for each client that asks and never reads. */
#define SEND_BUFFER (64 << 10)
#define RECEIVE_BUFFER (16 << 10)
#define CROWD 32
#define ACCEPT_PAUSE (100 * MILLISECOND)

enum {
    WAIT_LIBRARY,
    WAIT_LISTENERS
};

struct server {
    struct MHD_Daemon *daemon;
    struct routes *routes;
    const struct listeners *listeners;
    bool verifies_clients;
    unsigned open, most_open; /* connections; the most since memory was last given back */
    struct peers peers;
};

static int64_t now(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

static struct peer *peer_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static void on_connection(void *context, struct MHD_Connection *connection, void **peer,
                          enum MHD_ConnectionNotificationCode event)
{
    struct server *server = context;

    if (event != MHD_CONNECTION_NOTIFY_STARTED) {
        peers_remove(&server->peers, *peer);
        server->open--;
        return;
    }

    int socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;

    server->open++;
    server->most_open = GREATER(server->most_open, server->open);
    *peer = peers_add(&server->peers, socket, now());
    if (server->verifies_clients && tls_require_client_certificate(connection) < 0)
        peer_give_up(*peer);
}

static void *on_request_line(void *context, const char *target, struct MHD_Connection *connection)
{
    (void)context;
    (void)target;
    peer_begin_request(peer_of(connection), now());
    return NULL;
}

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
    if (!routes_answer(server->routes, connection, method, path, headers_seen, &answer))
        return MHD_YES;
    if (!answer.response)
        return MHD_NO;
    peers_begin_answer(&server->peers, peer_of(connection), answer.response, answer.size, now());
    return MHD_queue_response(connection, answer.status, answer.response);
}

static void on_answered(void *context, struct MHD_Connection *connection, void **headers_seen,
                        enum MHD_RequestTerminationCode reason)
{
    (void)context;
    (void)headers_seen;
    (void)reason;
    peer_rest(peer_of(connection), now());
}

struct server *server_new(struct routes *routes, const struct secrets *secrets,
                          const struct listeners *listeners)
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
    unsigned flags = MHD_USE_EPOLL;
    struct server *server = calloc(1, sizeof(*server));

    if (!server)
        return NULL;
    if (pem[SECRET_CERTIFICATE])
        flags |= MHD_USE_TLS;
    else
        tls[0].option = MHD_OPTION_END;
    server->routes = routes;
    server->listeners = listeners;
    server->verifies_clients = pem[SECRET_CLIENT_CA] != NULL;
    /* clang-format off */
    server->daemon = MHD_start_daemon(flags, 0, NULL, NULL, on_request, server,
        MHD_OPTION_LISTEN_SOCKET, listeners->sockets[0],
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)PEER_PLACES,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
        MHD_OPTION_URI_LOG_CALLBACK, on_request_line, server,
        MHD_OPTION_NOTIFY_COMPLETED, on_answered, server,
        MHD_OPTION_ARRAY, tls,
        MHD_OPTION_END);
    /* clang-format on */
    if (!server->daemon) {
        free(server);
        return NULL;
    }
    /* We do the accepting. But 0.9.55 sets up epoll only if it starts with a listening socket. */
    (void)MHD_quiesce_daemon(server->daemon);
    return server;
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
    struct sockaddr_storage from;
    socklen_t length = sizeof(from);
    int socket = accept4(listener, (struct sockaddr *)&from, &length, SOCK_NONBLOCK | SOCK_CLOEXEC);

    if (socket < 0)
        return errno != EMFILE && errno != ENFILE && errno != ENOMEM && errno != ENOBUFS;
    /* The library closes the socket even if it fails. */
    (void)MHD_add_connection(server->daemon, socket, (struct sockaddr *)&from, length);
    return true;
}

static int wait_for(struct server *server, struct pollfd *waits, unsigned count, int64_t until_ns)
{
    int64_t now_ns = now(), deadline_ns = peers_expire(&server->peers, now_ns);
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

/* glibc would keep what starting up, or a crowd that has left, once needed. */
static void give_back_memory(struct server *server)
{
#ifdef __GLIBC__
    (void)malloc_trim(0);
#endif
    server->most_open = server->open;
}

int server_run(struct server *server)
{
    const struct listeners *listeners = server->listeners;
    int library = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    struct pollfd waits[WAIT_LISTENERS + MAX_LISTENERS] = {
        [WAIT_LIBRARY] = {.fd = library, .events = POLLIN},
    };
    bool paused = false;

    for (unsigned i = 0; i < listeners->count; i++) {
        limit_buffers(listeners->sockets[i]);
        waits[WAIT_LISTENERS + i] = (struct pollfd){.fd = listeners->sockets[i], .events = POLLIN};
    }
    give_back_memory(server);
    for (;;) {
        unsigned count = WAIT_LISTENERS + (paused ? 0 : listeners->count);
        int error = wait_for(server, waits, count, paused ? now() + ACCEPT_PAUSE : INT64_MAX);

        if (error < 0)
            return error;
        paused = false;
        for (unsigned i = WAIT_LISTENERS; i < count; i++)
            if (waits[i].revents && !accept_client(server, waits[i].fd))
                paused = true;
        (void)MHD_run(server->daemon);
        if (server->most_open - server->open >= CROWD)
            give_back_memory(server);
    }
}
