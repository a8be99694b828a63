/* The listening sockets. The service holds them, so they outlast any one HTTP process. */
#pragma once

#include <stdbool.h>

#define MAX_LISTENERS 8

struct listeners {
    unsigned count;
    int sockets[MAX_LISTENERS];
};

/* These add to a set that starts zeroed, and log why they fail. */

/* Adds none if systemd passed none. */
int listeners_from_systemd(struct listeners *listeners);
int listeners_share(struct listeners *listeners, const struct listeners *others);
/* The address is [HOST]:PORT. `held` are our own earlier sockets, or NULL. */
int listeners_open(struct listeners *listeners, const char *address, const struct listeners *held);

void listeners_log(const struct listeners *listeners, bool tls);
void listeners_close(struct listeners *listeners);
