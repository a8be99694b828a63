/* Keeps an HTTP process running. */
#pragma once

#include <stdatomic.h>

#include "exporter/http/process.h"

struct web {
    atomic_int *pid;          /* 0 while there is no process */
    atomic_uint *losses;      /* counts those that died or were stopped */
    struct http_setup *setup; /* NULL if no port is wanted */
    int error;                /* of the latest start */
    int last_status;          /* how the previous process ended */
    int64_t started_ns;
    int64_t due_ns; /* when a process that died is to be replaced; INT64_MAX for never */
};

/* Checks the settings and opens the port. A running process is stopped only if that succeeds. */
int web_configure(struct web *web, const struct settings *settings);
/* Notices if the process has died or was stopped, and starts one if that is due. */
int web_tend(struct web *web, int snapshot);
/* Ends the process, so that the next web_tend() gives a new one the snapshot. */
void web_restart(struct web *web);
void web_close(struct web *web);
