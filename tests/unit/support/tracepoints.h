/* Simulated tracepoints for the rig: tracefs, perf events, their rings, and CPU hotplug. */
#pragma once

#include "tests/unit/support/rig.h"

#define SIMULATED_CPUS 4

struct simulated_event;
struct simulated_listener;

struct tracepoints {
    struct rig *rig;
    /* Change these before defining events. */
    const char *root;       /* tracefs */
    unsigned long_size;     /* of the kernel's longs and pointers */
    bool lacks_use_clockid; /* as before Linux 4.1 */

    int64_t own_clock_ahead_ns; /* of the clock that is used then */
    int open_error;             /* what perf_event_open fails with, if not 0 */
    size_t largest_ring;        /* larger ones are refused, if not 0 */
    unsigned counter_reads;     /* each would wake a CPU */

    bool offline[SIMULATED_CPUS];
    unsigned uevents;
    struct simulated_event *events;
    struct simulated_listener *listeners;
};

/* Takes the rig's hook and context. A test with a hook of its own ends it in tracepoints_call(). */
struct tracepoints *tracepoints_new(struct rig *rig);
/* After rig_free(). */
void tracepoints_free(struct tracepoints *tracepoints);
ssize_t tracepoints_call(struct tracepoints *tracepoints, struct kernel_call *call);

/*
 * Adds "system/event" with fields as in its format file, such as
 * "u32 id; struct dma_fence * fence; __data_loc char[] name; unsigned long freq; u64 seqno".
 * Other than pointers, longs, u64 and u8, a field has 4 bytes.
 */
void tracepoints_define(struct tracepoints *tracepoints, const char *name, const char *fields);
/*
 * Fires at the rig's time, in a task. Values are as in "id=0x10 name=pp"; the others are 0.
 * Filters made of == and || are applied, and any other lets everything pass.
 */
void tracepoints_fire(struct tracepoints *tracepoints, int cpu, int pid, const char *name,
                      const char *values, ...) PRINTF_LIKE(5);
/* As in the kernel, a CPU's events stay stopped when it comes back. */
void tracepoints_set_online(struct tracepoints *tracepoints, int cpu, bool online);
