/* What a client sends, through the HTTP library and the routes, with and without a password. */
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/text.h"
#include "exporter/http/accept.h"
#include "exporter/http/routes.h"
#include "tests/fuzz/fuzz.h"

#define PASSWORD "secret"
#define TURNS 8

struct site {
    const char *password;
    struct routes *routes;
    struct MHD_Daemon *daemon;
};

struct bench {
    struct snapshot snapshot;
    struct snapshot_file *file;
    struct site open, guarded;
};

static struct bench bench;

static void require_password(struct MHD_Connection *connection)
{
    char *password = NULL, *user = MHD_basic_auth_get_username_password(connection, &password);

    REQUIRE(user && password && strcmp(user, "user") == 0 && strcmp(password, PASSWORD) == 0);
    free(user);
    free(password);
}

static mhd_result on_request(void *context, struct MHD_Connection *connection, const char *path,
                             const char *method, const char *version, const char *body,
                             size_t *body_size, /* NOLINT(readability-non-const-parameter) */
                             void **headers_seen)
{
    struct site *site = context;
    struct answer answer;

    (void)version;
    (void)body;
    if (*body_size != 0)
        return MHD_NO;
    if (*headers_seen && site == &bench.guarded)
        require_password(connection);
    if (!routes_answer(site->routes, connection, method, path, headers_seen, &answer))
        return MHD_YES;
    REQUIRE(answer.response && answer.size > 0 && answer.status < 500);
    return MHD_queue_response(connection, answer.status, answer.response);
}

static void start_site(struct site *site, const char *password)
{
    site->password = password;
    site->daemon = MHD_start_daemon(MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET, 0, NULL, NULL,
                                    on_request, site, MHD_OPTION_END);
    REQUIRE(site->daemon != NULL);
}

/* One snapshot that never goes stale. */
static void start(void)
{
    int directory = open(scratch_folder(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    bench.snapshot.header = (struct snapshot_header){.tick = 1,
                                                     .layout = 1,
                                                     .row_count = 1,
                                                     .published_ns = clock_ns(CLOCK_MONOTONIC),
                                                     .interval_ns = 1000000 * SECOND};
    bench.snapshot.rows[0].metric = METRIC_GPUS;
    REQUIRE(snapshot_file_create(directory, METRICS_FILE, &bench.file) == 0);
    snapshot_file_write(bench.file, &bench.snapshot);
    REQUIRE(late_load(MICROHTTPD) == 0);
    start_site(&bench.open, NULL);
    start_site(&bench.guarded, PASSWORD);
}

static unsigned connections_of(const struct site *site)
{
    return MHD_get_daemon_info(site->daemon, MHD_DAEMON_INFO_CURRENT_CONNECTIONS)->num_connections;
}

/* Over a pair of sockets that belong to this process alone. */
static void converse(struct site *site, const uint8_t *bytes, size_t size)
{
    struct sockaddr_in from = {.sin_family = AF_INET};
    char reply[4096];
    int ends[2];

    site->routes = routes_new(bench.file, "user", site->password);
    REQUIRE(site->routes != NULL);
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0);
    REQUIRE(write(ends[0], bytes, size) >= 0);
    REQUIRE(MHD_add_connection(site->daemon, ends[1], (struct sockaddr *)&from, sizeof(from)));
    for (int turn = 0; turn < TURNS; turn++)
        (void)MHD_run(site->daemon);
    ssize_t length = read(ends[0], reply, sizeof(reply) - 1);
    reply[GREATER(length, 0)] = '\0';
    REQUIRE(length <= 0 || text_after(reply, "HTTP/1."));
    (void)close(ends[0]);
    for (int turn = 0; turn < TURNS && connections_of(site) > 0; turn++)
        (void)MHD_run(site->daemon);
    REQUIRE(connections_of(site) == 0);
    routes_free(site->routes);
}

/* The library's buffers have room to spare, so the lists are also parsed from an exact copy. */
static void try_lists(const uint8_t *bytes, size_t size)
{
    char *text = copy_as_text(bytes, size);

    if (accept_format(text) == FORMAT_OPENMETRICS)
        REQUIRE(strcasestr(text, "application/openmetrics-text") != NULL);
    if (accept_gzip(text))
        REQUIRE(strcasestr(text, "gzip") || strchr(text, '*'));
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (!bench.file)
        start();
    try_lists(bytes, size);
    converse(&bench.open, bytes, size);
    converse(&bench.guarded, bytes, size);
    return 0;
}
