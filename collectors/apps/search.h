/*
 * Decides which processes to look into for new clients. To look into all of them, a sweep, costs
 * a system call for each descriptor in the system, so it is the last resort and is rationed.
 *
 * Where debugfs can be read, the kernel's list of the device's users says where to look. Elsewhere
 * a watch on the device nodes says that someone has opened one, and the suspects are the known
 * users and the young processes. Those are also looked at unasked, since a container has device
 * nodes of its own that the watch does not see.
 */
#pragma once

#include "collectors/apps/roster.h"

#define MAX_SUSPECTS 128U

struct suspect {
    int pid;
    int64_t since_ns, look_ns;
};

struct sweep {
    bool running, after_overflow, denied;
    int last_pid, error;
    int64_t cost_ns;
};

struct search {
    struct source *user_list;
    char *user_text;
    struct pids previous_users;
    unsigned unfound, unfound_before, unfound_after_sweep; /* listed files that nobody holds */

    struct source *watches[COUNT_OF(((struct nodes *)NULL)->names)], *load_average;
    bool watching;
    uint64_t last_pid;
    int64_t newcomers_ns;
    struct pids processes, previous_processes;
    struct suspect suspects[MAX_SUSPECTS];
    unsigned suspect_count;

    enum sweep_need {
        SWEEP_ROUTINE,
        SWEEP_SOON,
        SWEEP_NOW
    } need;
    struct sweep sweep;
    int64_t swept_ns, sweep_cost_ns, debt_until_ns;
    bool confined; /* /proc shows only some processes */
    bool denied;
    int sweep_error;
};

/* Finds the clients that there are. */
int search_open(struct search *search, struct roster *roster, const struct gpu *gpu);
/* After each roster_read(), with what that returned. */
void search_step(struct search *search, struct roster *roster, unsigned lost);
/* Whether all clients can be seen. If not, and the first sweep is over, it reports why. */
bool search_sees_all(const struct search *search, const struct roster *roster,
                     struct report *report);
void search_close(struct search *search);
