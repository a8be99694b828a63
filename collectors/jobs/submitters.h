/* The processes that submit jobs, and the time that each one's jobs took. */
#pragma once

#include "collectors/collector.h"

#define MAX_SUBMITTERS 128

struct submitters {
    unsigned count;
    struct submitter {
        int pid;
        bool active; /* since it was last refreshed */
        bool gone;
        int64_t refreshed_ns;
        int64_t active_ns; /* when it was last found active */
    } entries[MAX_SUBMITTERS];
    struct client_usage usages[MAX_SUBMITTERS];
};

/* The usage of a process, which is named on first sight. Valid until the next call. */
struct client_usage *submitters_find(struct submitters *submitters, struct kernel *kernel, int pid);
/* Forgets the time that was added since the last report. */
void submitters_clear(struct submitters *submitters);
void submitters_report(struct submitters *submitters, struct kernel *kernel, struct report *report,
                       unsigned engines, double seconds);
