/* What every user of the collectors shares: the kernel behind them, and running for a while. */
#pragma once

#include "exporter/config/config.h"
#include "exporter/core/monitor.h"
#include "exporter/service/runtime_directory.h"

/* It starts zeroed, and must not move. */
struct session {
    struct settings settings;
    struct runtime_directory runtime;
    /* Change it between session_open() and session_start(), for instance to wrap the kernel. */
    struct monitor_plan plan;
    struct monitor *monitor;
    /* Set this if results go to standard output: a child's output then goes to standard error. */
    bool owns_standard_output;
    bool child_failed_to_start;
    int loan;    /* the connection by which a service lends us the counters, or negative */
    int signals; /* a signalfd for SIGINT, SIGTERM, SIGHUP and SIGCHLD, which are now blocked */
};

/* Part of session_open(), for a command that needs no collectors. Returns the signalfd. */
int session_watch_signals(void);

/* These log why they fail. Call session_close() either way. */
int session_open(struct session *session, const struct settings *settings, bool is_service);
/* Returns once baselines are taken. */
int session_start(struct session *session, publisher *publish, void *context);
/* Stops the collectors and puts back every switch. Closing does so too. */
void session_stop(struct session *session);
void session_close(struct session *session);

/*
 * Waits for the child command, if there is one, or else for --duration or a signal, and then takes
 * a last sample. Returns the status to exit with, as a shell would give it.
 */
int session_run(struct session *session, char **child);
