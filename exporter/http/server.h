/* libmicrohttpd in a loop of our own, which sleeps until a client or a deadline wakes it. */
#pragma once

#include "exporter/http/listeners.h"
#include "exporter/http/routes.h"
#include "exporter/http/secrets.h"

/* For each connection. The request line and the headers must fit in it. */
#define CONNECTION_MEMORY ((size_t)16 << 10)

struct server;

/* All three are borrowed. NULL if the library refuses. */
struct server *server_new(struct routes *routes, const struct secrets *secrets,
                          const struct listeners *listeners);
void server_free(struct server *server);

/* Returns only if it cannot go on. */
int server_run(struct server *server);
