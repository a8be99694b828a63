/*
 * Lending exclusive counters to a command. It connects to a socket in the runtime directory, gets
 * one byte once the service has let go, and keeps the loan for as long as it keeps the connection.
 */
#pragma once

#include <poll.h>

#include "exporter/core/monitor.h"

#define LOANS_FILE "loans"
#define MAX_BORROWERS 8
#define LOAN_DESCRIPTORS (1 + MAX_BORROWERS)

struct loans {
    struct pollfd *watched; /* LOAN_DESCRIPTORS of them: the listening socket, then borrowers */
    atomic_bool *lent;
};

int loans_open(struct loans *loans, const char *runtime_path);
/* After poll(). */
void loans_serve(struct loans *loans, struct monitor *monitor);
void loans_close(struct loans *loans, const char *runtime_path);

/* The command's side. Returns the connection, or a negative errno if no service answered. */
int loans_borrow(const char *runtime_path);
