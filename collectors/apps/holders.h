/* The processes in a vendor driver's table of who has the GPU open, and with how much memory. */
#pragma once

#include "collectors/collector.h"

#define MAX_HOLDERS 256

struct holders {
    struct process self;
    bool confined; /* the driver's pids are not those in our /proc */
    int64_t services_read_ns;
    unsigned count;
    struct client_usage users[2 * MAX_HOLDERS]; /* those of the last table, and of this one */
};

/* Takes a zeroed struct. */
void holders_init(struct holders *holders, struct kernel *kernel);
/* One open of the device, at most MAX_HOLDERS for each report. Unknown bytes are negative. */
void holders_add(struct holders *holders, struct kernel *kernel, int pid, double bytes);
/* Reports those that were added since the last call, but for any mali-exporter. */
void holders_report(struct holders *holders, const struct environment *env, struct report *report,
                    int64_t period_ns);
