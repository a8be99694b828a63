#include "exporter/http/renderings.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define ZLIB_CONST
#include <zlib.h>

#include "common/base.h"

#define KEPT 8
#define LEAST_ROOM 4096

/* A line mostly repeats the one before it, so a small window packs nearly as well as a large. */
#define GZIP_WINDOW_BITS 12
#define GZIP_MEMORY_LEVEL 5
#define GZIP_WRAPPER 16

struct renderings {
    struct rendering kept[KEPT];
    unsigned next;
    size_t last_size[2]; /* plain and packed: the best guess at the next one's */
    z_stream packer;
};

struct body {
    char *bytes;
    size_t size, capacity;
    z_stream *packer;
};

static int make_room(struct body *body, size_t room)
{
    if (body->capacity - body->size >= room)
        return 0;

    size_t capacity = body->size + body->size / 2 + room;
    char *bytes = realloc(body->bytes, capacity);

    if (!bytes)
        return -ENOMEM;
    body->bytes = bytes;
    body->capacity = capacity;
    return 0;
}

static int append_plain(void *context, const char *bytes, size_t size)
{
    struct body *body = context;

    if (make_room(body, size) < 0)
        return -ENOMEM;
    memcpy(body->bytes + body->size, bytes, size);
    body->size += size;
    return 0;
}

static int pack(struct body *body, const char *bytes, size_t size, int flush)
{
    z_stream *packer = body->packer;
    int status;

    packer->next_in = (const Bytef *)bytes;
    packer->avail_in = (uInt)size;
    do {
        if (make_room(body, LEAST_ROOM / 4) < 0)
            return -ENOMEM;
        packer->next_out = (Bytef *)body->bytes + body->size;
        packer->avail_out = (uInt)(body->capacity - body->size);
        status = deflate(packer, flush);
        body->size = body->capacity - packer->avail_out;
    } while (status == Z_OK && packer->avail_out == 0);
    return status == Z_STREAM_ERROR ? -EINVAL : 0;
}

static int append_packed(void *context, const char *bytes, size_t size)
{
    return pack(context, bytes, size, Z_NO_FLUSH);
}

static int fill_body(struct body *body, const struct snapshot *snapshot, struct variant variant)
{
    if (!variant.gzip)
        return exposition_write(snapshot, variant.choice, append_plain, body);
    (void)deflateReset(body->packer);

    int error = exposition_write(snapshot, variant.choice, append_packed, body);

    return error < 0 ? error : pack(body, NULL, 0, Z_FINISH);
}

static bool add_headers(struct MHD_Response *response, struct variant variant)
{
    static const char *const types[] = {
        [FORMAT_PROMETHEUS] = "text/plain; version=0.0.4; charset=utf-8",
        [FORMAT_OPENMETRICS] = "application/openmetrics-text; version=1.0.0; charset=utf-8",
    };

    return MHD_add_response_header(response, "Content-Type", types[variant.choice.format]) &&
           MHD_add_response_header(response, "Vary", "Accept, Accept-Encoding") &&
           (!variant.gzip || MHD_add_response_header(response, "Content-Encoding", "gzip"));
}

static void drop(struct rendering *rendering)
{
    if (rendering->response)
        MHD_destroy_response(rendering->response);
    rendering->response = NULL;
}

static void render(struct renderings *renderings, const struct snapshot *snapshot,
                   struct rendering *rendering)
{
    struct variant variant = rendering->variant;
    struct body body = {.packer = &renderings->packer};

    if (make_room(&body, renderings->last_size[variant.gzip] + LEAST_ROOM) == 0 &&
        fill_body(&body, snapshot, variant) == 0)
        rendering->response =
            MHD_create_response_from_buffer(body.size, body.bytes, MHD_RESPMEM_MUST_FREE);
    if (!rendering->response) {
        free(body.bytes);
        return;
    }
    renderings->last_size[variant.gzip] = body.size;
    rendering->size = body.capacity;
    if (!add_headers(rendering->response, variant))
        drop(rendering);
}

static bool is_same(struct variant a, struct variant b)
{
    return a.gzip == b.gzip && a.choice.format == b.choice.format &&
           a.choice.collectors == b.choice.collectors;
}

const struct rendering *renderings_get(struct renderings *renderings,
                                       const struct snapshot *snapshot, struct variant variant)
{
    for (unsigned i = 0; i < KEPT; i++)
        if (renderings->kept[i].response && is_same(renderings->kept[i].variant, variant))
            return &renderings->kept[i];

    struct rendering *rendering = &renderings->kept[renderings->next++ % KEPT];

    drop(rendering);
    rendering->variant = variant;
    render(renderings, snapshot, rendering);
    return rendering->response ? rendering : NULL;
}

void renderings_forget(struct renderings *renderings)
{
    for (unsigned i = 0; i < KEPT; i++)
        drop(&renderings->kept[i]);
}

struct renderings *renderings_new(void)
{
    struct renderings *renderings = calloc(1, sizeof(*renderings));

    if (renderings &&
        deflateInit2(&renderings->packer, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS + GZIP_WRAPPER,
                     GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK) {
        free(renderings);
        return NULL;
    }
    return renderings;
}

void renderings_free(struct renderings *renderings)
{
    if (!renderings)
        return;
    renderings_forget(renderings);
    (void)deflateEnd(&renderings->packer);
    free(renderings);
}
