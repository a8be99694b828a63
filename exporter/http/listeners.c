#include "exporter/http/listeners.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/log.h"
#include "common/systemd.h"
#include "common/text.h"

#define FLAG "--web.listen-address"
#define NODE_EXPORTER_PORT "9100"
#define BACKLOG 1024

struct endpoint {
    char host[256];
    char port[8];
};

static int add_copy(struct listeners *listeners, int socket)
{
    if (listeners->count == MAX_LISTENERS) {
        log_error("cannot listen on more than %d sockets", MAX_LISTENERS);
        return -E2BIG;
    }

    int copy = fcntl(socket, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

    if (copy < 0) {
        int error = errno;

        log_error("cannot keep a listening socket: %s", strerror(error));
        return -error;
    }
    listeners->sockets[listeners->count++] = copy;
    return 0;
}

int listeners_share(struct listeners *listeners, const struct listeners *others)
{
    int error = 0;

    for (unsigned i = 0; error == 0 && i < others->count; i++)
        error = add_copy(listeners, others->sockets[i]);
    return error;
}

int listeners_from_systemd(struct listeners *listeners)
{
    int error = 0;
#if WITH_SYSTEMD
    int end = SD_LISTEN_FDS_START + (systemd_has_set("LISTEN_FDS") ? sd_listen_fds(false) : 0);

    for (int fd = SD_LISTEN_FDS_START; error == 0 && fd < end; fd++) {
        if (sd_is_socket(fd, AF_UNSPEC, SOCK_STREAM, true) <= 0) {
            log_error("the socket unit must have only ListenStream= sockets, and Accept=no");
            return -ENOTSOCK;
        }
        (void)fcntl(fd, F_SETFL, O_NONBLOCK);
        error = add_copy(listeners, fd);
    }
#else
    (void)listeners;
#endif
    return error;
}

static bool parse_address(const char *address, struct endpoint *endpoint)
{
    const char *colon = strrchr(address, ':');
    const char *cursor = colon ? colon + 1 : "";
    uint64_t port;

    if (!colon || !text_take_u64(&cursor, &port) || *cursor != '\0' || port > UINT16_MAX)
        return false;

    int length = (int)(colon - address);
    bool bracketed = length > 2 && address[0] == '[' && colon[-1] == ']';

    return text_format(endpoint->port, sizeof(endpoint->port), "%u", (unsigned)port) &&
           text_format(endpoint->host, sizeof(endpoint->host), "%.*s", length - 2 * bracketed,
                       address + bracketed) &&
           !strpbrk(endpoint->host, bracketed ? "[]" : "[]:");
}

static bool describe(int socket, struct endpoint *endpoint)
{
    struct sockaddr_storage address = {.ss_family = AF_UNSPEC};
    socklen_t length = sizeof(address);

    return getsockname(socket, (struct sockaddr *)&address, &length) == 0 &&
           address.ss_family != AF_UNIX &&
           getnameinfo((struct sockaddr *)&address, length, endpoint->host, sizeof(endpoint->host),
                       endpoint->port, sizeof(endpoint->port),
                       NI_NUMERICHOST | NI_NUMERICSERV) == 0;
}

static int listen_on(struct listeners *listeners, const struct addrinfo *address)
{
    static const int on = 1, off = 0;
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0)
        return -errno;
    (void)setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
    if (address->ai_family == AF_INET6)
        (void)setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof(off));

    int error = bind(fd, address->ai_addr, address->ai_addrlen) < 0 || listen(fd, BACKLOG) < 0
                    ? -errno
                    : add_copy(listeners, fd);

    (void)close(fd);
    return error;
}

static bool is_repeated(const struct addrinfo *first, const struct addrinfo *address)
{
    for (; first != address; first = first->ai_next)
        if (first->ai_addrlen == address->ai_addrlen &&
            memcmp(first->ai_addr, address->ai_addr, address->ai_addrlen) == 0)
            return true;
    return false;
}

/* A name such as localhost can have addresses of a family that this host lacks. */
static bool is_unavailable(int error)
{
    return error == -EAFNOSUPPORT || error == -EADDRNOTAVAIL;
}

/* Returns what is wrong with the name in `fault`, where errno has no word for it. */
static int listen_on_host(struct listeners *listeners, const char *host, const char *port,
                          const char **fault)
{
    const struct addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found;
    int error = getaddrinfo(host, port, &hints, &found);

    if (error != 0) {
        *fault = gai_strerror(error);
        return -EADDRNOTAVAIL;
    }
    for (const struct addrinfo *at = found; at && (!error || is_unavailable(error));
         at = at->ai_next)
        if (!is_repeated(found, at))
            error = listen_on(listeners, at);
    freeaddrinfo(found);
    return is_unavailable(error) && listeners->count > 0 ? 0 : error;
}

static const char *who_has(const char *port, const struct listeners *held)
{
    struct endpoint own;

    for (unsigned i = 0; held && i < held->count; i++)
        if (describe(held->sockets[i], &own) && strcmp(own.port, port) == 0)
            return "moving to another address on the same port takes a restart";
    if (strcmp(port, NODE_EXPORTER_PORT) == 0)
        return "the port is in use, and node_exporter usually has it; choose another with " FLAG
               "=:PORT";
    return "the port is in use; choose another with " FLAG "=:PORT";
}

int listeners_open(struct listeners *listeners, const char *address, const struct listeners *held)
{
    struct endpoint endpoint;
    const char *fault = NULL;

    if (!parse_address(address, &endpoint)) {
        log_error(FLAG "=%s is not [HOST]:PORT, such as :9100, 127.0.0.1:9100 or [::1]:9100",
                  address);
        return -EINVAL;
    }

    bool everywhere = *endpoint.host == '\0';
    int error = listen_on_host(listeners, everywhere ? "::" : endpoint.host, endpoint.port, &fault);

    if (everywhere && is_unavailable(error))
        error = listen_on_host(listeners, "0.0.0.0", endpoint.port, &fault);
    if (error == -EADDRINUSE)
        log_error("cannot listen on %s: %s", address, who_has(endpoint.port, held));
    else if (error < 0)
        log_error("cannot listen on " FLAG "=%s: %s", address, fault ? fault : strerror(-error));
    return error;
}

void listeners_log(const struct listeners *listeners, bool tls)
{
    for (unsigned i = 0; i < listeners->count; i++) {
        struct endpoint endpoint;

        if (!describe(listeners->sockets[i], &endpoint)) {
            log_info("listening on a local socket from systemd");
            continue;
        }

        bool ipv6 = strchr(endpoint.host, ':') != NULL;

        log_info("listening on %s://%s%s%s:%s/metrics", tls ? "https" : "http", ipv6 ? "[" : "",
                 endpoint.host, ipv6 ? "]" : "", endpoint.port);
    }
}

void listeners_close(struct listeners *listeners)
{
    while (listeners->count > 0)
        (void)close(listeners->sockets[--listeners->count]);
}
