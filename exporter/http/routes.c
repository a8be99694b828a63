#include "exporter/http/routes.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "common/clock.h"
#include "common/text.h"
#include "exporter/http/accept.h"
#include "exporter/http/page.h"
#include "exporter/http/renderings.h"
#include "exporter/http/secrets.h"

#define CONTENT_TOO_LARGE 413 /* its name differs between versions of the library */
#define STALE "There is no recent sample.\n"

struct routes {
    const struct snapshot_file *file;
    const char *user, *password;
    struct renderings *renderings;
    struct MHD_Response *last_own; /* the last answer that is no shared rendering */
    struct snapshot snapshot;
};

/* The collect[] and exclude[] arguments of a request. */
struct filter {
    uint32_t collected, excluded;
    bool has_unknown;
};

static const char *header(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

static void add_header(struct answer *answer, const char *name, const char *value)
{
    if (answer->response && !MHD_add_response_header(answer->response, name, value))
        answer->response = NULL;
}

static struct answer answer_with(struct routes *routes, unsigned status, const char *type,
                                 const char *body)
{
    size_t size = strlen(body);

    if (routes->last_own)
        MHD_destroy_response(routes->last_own);
    routes->last_own = MHD_create_response_from_buffer(size, (void *)body, MHD_RESPMEM_MUST_COPY);

    struct answer answer = {status, routes->last_own, size};

    add_header(&answer, "Content-Type", type);
    return answer;
}

static struct answer say(struct routes *routes, unsigned status, const char *text)
{
    return answer_with(routes, status, "text/plain; charset=utf-8", text);
}

/* NULL if there is none that may be served. */
static const struct snapshot *fresh_snapshot(struct routes *routes)
{
    if (snapshot_file_read(routes->file, &routes->snapshot) != 0)
        renderings_forget(routes->renderings);
    if (snapshot_is_stale(&routes->snapshot, clock_ns(CLOCK_MONOTONIC)))
        return NULL;
    return &routes->snapshot;
}

static mhd_result add_to_filter(void *context, enum MHD_ValueKind kind, const char *key,
                                const char *name)
{
    struct filter *filter = context;
    bool collect = strcmp(key, "collect[]") == 0;

    (void)kind;
    if (!collect && strcmp(key, "exclude[]") != 0)
        return MHD_YES;
    for (unsigned id = 0; name && id < COLLECTOR_COUNT; id++) {
        if (strcmp(name, collector_table[id].name) == 0) {
            *(collect ? &filter->collected : &filter->excluded) |= COLLECTOR_BIT(id);
            return MHD_YES;
        }
    }
    filter->has_unknown = true;
    return MHD_NO;
}

static struct answer list_collectors(struct routes *routes)
{
    static const char text[] = "Unknown collector. The names are:"
#define COLLECTOR(id, name, ...) " " name
#include "collectors/collectors.def"
#undef COLLECTOR
                               "\n";

    return say(routes, MHD_HTTP_BAD_REQUEST, text);
}

static uint32_t chosen_collectors(struct filter filter)
{
    uint32_t chosen = filter.collected ? filter.collected : EVERY_COLLECTOR & ~filter.excluded;

    return chosen | (COLLECTOR_BIT(FIRST_OPTIONAL_COLLECTOR) - 1);
}

static struct answer answer_metrics(struct routes *routes, struct MHD_Connection *connection)
{
    struct filter filter = {0};

    (void)MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add_to_filter, &filter);
    if (filter.has_unknown)
        return list_collectors(routes);
    if (filter.collected && filter.excluded)
        return say(routes, MHD_HTTP_BAD_REQUEST, "Use collect[] or exclude[], not both.\n");

    const struct snapshot *snapshot = fresh_snapshot(routes);

    if (!snapshot)
        return say(routes, MHD_HTTP_SERVICE_UNAVAILABLE, STALE);

    struct variant variant = {
        .choice.format = accept_format(header(connection, "Accept")),
        .choice.collectors = chosen_collectors(filter),
        .gzip = accept_gzip(header(connection, "Accept-Encoding")),
    };
    const struct rendering *rendering = renderings_get(routes->renderings, snapshot, variant);

    if (!rendering)
        return say(routes, MHD_HTTP_SERVICE_UNAVAILABLE, "Out of memory.\n");
    return (struct answer){MHD_HTTP_OK, rendering->response, rendering->size};
}

static struct answer answer_page(struct routes *routes)
{
    struct answer answer = {.response = NULL};
    char *page = NULL;
    size_t size;
    FILE *out = open_memstream(&page, &size);

    if (!out)
        return answer;
    page_print(fresh_snapshot(routes), out);
    if (fclose(out) == 0 && page)
        answer = answer_with(routes, MHD_HTTP_OK, "text/html; charset=utf-8", page);
    free(page);
    return answer;
}

static bool is_authorised(const struct routes *routes, struct MHD_Connection *connection)
{
    if (!routes->password)
        return true;

    char *password = NULL;
    char *user = MHD_basic_auth_get_username_password(connection, &password);
    bool user_matches = secret_matches(routes->user, user ? user : "");
    bool password_matches = secret_matches(routes->password, password ? password : "");

    free(user);
    free(password);
    return user_matches && password_matches;
}

/* By its headers alone, so that whatever follows them need not be read. */
static bool refuse_early(struct routes *routes, struct MHD_Connection *connection,
                         const char *method, struct answer *answer)
{
    const char *length = header(connection, "Content-Length");

    if (!is_authorised(routes, connection)) {
        *answer = say(routes, MHD_HTTP_UNAUTHORIZED, "The user name or password is wrong.\n");
        add_header(answer, "WWW-Authenticate", "Basic realm=\"mali-exporter\", charset=\"UTF-8\"");
    } else if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0) {
        *answer = say(routes, MHD_HTTP_METHOD_NOT_ALLOWED, "Only GET and HEAD are served.\n");
        add_header(answer, "Allow", "GET, HEAD");
    } else if ((length && strcmp(length, "0") != 0) || header(connection, "Transfer-Encoding")) {
        *answer = say(routes, CONTENT_TOO_LARGE, "A request cannot have a body.\n");
    } else {
        return false;
    }
    return true;
}

static struct answer answer_path(struct routes *routes, struct MHD_Connection *connection,
                                 const char *path)
{
    if (strcmp(path, "/metrics") == 0)
        return answer_metrics(routes, connection);
    if (strcmp(path, "/-/healthy") == 0)
        return fresh_snapshot(routes) ? say(routes, MHD_HTTP_OK, "Healthy.\n")
                                      : say(routes, MHD_HTTP_SERVICE_UNAVAILABLE, STALE);
    if (strcmp(path, "/") == 0)
        return answer_page(routes);
    return say(routes, MHD_HTTP_NOT_FOUND, "Not found. The metrics are at /metrics.\n");
}

bool routes_answer(struct routes *routes, struct MHD_Connection *connection, const char *method,
                   const char *path, void **headers_seen, struct answer *answer)
{
    if (*headers_seen) {
        *answer = answer_path(routes, connection, path);
        return true;
    }
    if (refuse_early(routes, connection, method, answer))
        return true;
    *headers_seen = routes;
    return false;
}

struct routes *routes_new(const struct snapshot_file *file, const char *user, const char *password)
{
    /* Most of the snapshot is never used. calloc() may clear it all, which makes it resident. */
    struct routes *routes =
        mmap(NULL, sizeof(*routes), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (routes == MAP_FAILED)
        return NULL;
    routes->file = file;
    routes->user = user;
    routes->password = password;
    routes->renderings = renderings_new();
    if (routes->renderings)
        return routes;
    routes_free(routes);
    return NULL;
}

void routes_free(struct routes *routes)
{
    if (!routes)
        return;
    if (routes->last_own)
        MHD_destroy_response(routes->last_own);
    renderings_free(routes->renderings);
    (void)munmap(routes, sizeof(*routes));
}
