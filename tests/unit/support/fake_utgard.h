/* Arm's Utgard driver on a Mali-400 MP2, whose files and events follow a known workload. */
#pragma once

#include "tests/unit/support/tracepoints.h"

#define UTGARD_PATH "/sys/devices/platform/fd4b0000.gpu"
#define UTGARD_FILES "/sys/kernel/debug/mali"
#define UTGARD_APP_PID 500

/* In each period the GP works, and then both PPs. */
struct utgard_workload {
    int64_t period_ns, vertex_ns, fragment_ns;
};

struct fake_cache_counter {
    int selected;
    double value;
};

struct fake_utgard {
    struct rig *rig;
    struct tracepoints *tracepoints;
    struct service_state service;
    bool profiling;
    int64_t autosuspend_ns;
    bool app_selects; /* the program chooses its own GP and PP counters */
    unsigned caches;

    struct utgard_workload workload;
    int64_t frame_ns, advanced_ns, idle_since_ns;
    enum {
        FRAME_WAITS,
        FRAME_VERTEX,
        FRAME_FRAGMENT
    } phase;
    int job_selection[2][2]; /* of the GP and the PPs, when the frame was queued */
    struct fake_cache_counter cache_counters[3][2];

    /* The truth. */
    double vertex_seconds, fragment_seconds, powered_seconds;
    unsigned frames, state_reads, state_reads_while_off, writes;
};

/* cmocka's setup and teardown: a stock build with an idle GPU. The rig is not started. */
int fake_utgard_setup(void **state);
int fake_utgard_teardown(void **state);

void fake_utgard_enable_profiling(struct fake_utgard *fake);
void fake_utgard_set_caches(struct fake_utgard *fake, unsigned count);
/* Another program writes a counter_src file of the first L2. */
void fake_utgard_select(struct fake_utgard *fake, unsigned counter, int event);

/* Starts the rig with all three collectors. */
void fake_utgard_start(struct fake_utgard *fake);
/* The first frame is queued at once. All zeros ends the work after the current frame. */
void fake_utgard_load(struct fake_utgard *fake, struct utgard_workload workload);
void fake_utgard_run(struct fake_utgard *fake, int64_t ns);

/* How often an event happens in a second of a core's work; for the L2, of the GPU's. */
static inline double fake_event_rate(int event)
{
    return 1e6 * (100 - event);
}
