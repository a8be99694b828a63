/* What a user can do about a problem. */
#pragma once

#include "collectors/metrics.h"

struct cure {
    enum problem problem;
    enum collector_id collector; /* COLLECTOR_COUNT for any */
    const char *driver;          /* NULL for any */
    const char *steps;           /* a line that starts with a blank is a command */
    const char *cost;            /* or NULL */
};

/* Every problem has one. The driver is that of the first GPU, or "". */
const struct cure *cure_for(enum collector_id collector, enum problem problem, const char *driver);
