/* From a request to its answer. */
#pragma once

#include "exporter/core/snapshot_file.h"
#include "exporter/http/mhd.h"

struct answer {
    unsigned status;
    struct MHD_Response *response; /* NULL without memory; valid until the next request */
    size_t size;
};

struct routes;

/* The password is NULL if none is asked for. All three are borrowed. NULL without memory. */
struct routes *routes_new(const struct snapshot_file *file, const char *user, const char *password);
void routes_free(struct routes *routes);

/*
 * For the library's call after the headers, and for the one at the request's end. False if the
 * answer waits for the second, since only then can the connection be kept alive.
 */
bool routes_answer(struct routes *routes, struct MHD_Connection *connection, const char *method,
                   const char *path, void **headers_seen, struct answer *answer);
