/* Whom the HTTP process runs as, and how it gives up everything else. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct identity {
    bool changes;
    bool required; /* named by the settings, so that failing to become it is an error */
    uid_t user;
    gid_t group;
};

/* In the service. The name is --web.user, and may be empty. Logs why it fails. */
int identity_choose(const char *name, struct identity *identity);

/* Changes user, drops every capability, and makes sure that none can be gained. */
int privileges_drop(const struct identity *identity);
