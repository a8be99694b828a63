/* All that an HTTP process is told. Both ends are the same binary, so it travels as it is. */
#pragma once

#include "exporter/http/listeners.h"
#include "exporter/http/privileges.h"
#include "exporter/http/secrets.h"

struct handover {
    pid_t service;
    int snapshot;
    struct listeners listeners;
    struct identity identity;
    int log_level;
    bool log_syslog;
    char auth_user[sizeof(((struct settings *)0)->web_auth_user)];
};

int handover_send(int socket, const struct handover *handover, const struct secrets *secrets);
/* The secrets start zeroed, and are the caller's to free even after a failure. */
int handover_receive(int socket, struct handover *handover, struct secrets *secrets);
