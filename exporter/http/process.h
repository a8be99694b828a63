/* The service's side of the HTTP process. */
#pragma once

#include <sys/types.h>

#include "exporter/config/settings.h"

/* The word that makes the program the HTTP process, as its only argument. */
#define HTTP_PROCESS_ARGUMENT "--http-process"

/* Settings, key material and listening sockets, all checked: what an HTTP process starts from. */
struct http_setup;

/*
 * Logs why it fails. Sockets come from systemd if it passed any, else from `previous` (which may
 * be NULL) if the address is the same, else they are opened.
 */
int http_setup_new(const struct settings *settings, const struct http_setup *previous,
                   struct http_setup **result);
/* Accepts NULL. */
void http_setup_free(struct http_setup *setup);

/*
 * Returns the pid of a new HTTP process, which is given a read-only descriptor of the snapshot,
 * or a negative errno. It is killed when the calling thread ends.
 */
pid_t http_process_start(const struct http_setup *setup, int snapshot_fd);

/* The HTTP process itself. It serves until it is killed, or returns an exit status. */
int http_process_main(void);
