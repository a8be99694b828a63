/* The open events of one CPU, and what they counted in an interval. */
#pragma once

#include "collectors/pmu/core_pmus.h"
#include "collectors/pmu/group.h"

/* In safe mode each event is alone in its group, so this also keeps it to cycles and four more. */
#define MAX_GROUPS 5

struct cpu_counters {
    int cpu;
    const struct core_pmu *pmu;
    double top_hertz;
    unsigned open; /* EVENT_BITs */
    struct {
        uint8_t group, member;
    } places[MAX_EVENTS];
    unsigned group_count;
    struct counter_group groups[MAX_GROUPS];
};

struct cpu_interval {
    unsigned measured;         /* EVENT_BITs of the events that had a counter for some of it */
    double counts[MAX_EVENTS]; /* scaled up to the whole interval */
    double running_seconds, enabled_seconds; /* of the group that ran least */
};

/*
 * Opens cycles, and as many of the other events as the PMU takes. -ENOENT if it is not this CPU's
 * PMU, and -ENODEV if the CPU is offline.
 */
int cpu_counters_open(struct cpu_counters *counters, struct kernel *kernel,
                      const struct core_pmu *pmu, const struct event_list *events, int cpu,
                      bool grouped);
/* Fails as group_read() does, and with -ERANGE for counts that no CPU could make. */
int cpu_counters_read(struct cpu_counters *counters, struct kernel *kernel,
                      struct cpu_interval *interval);
void cpu_counters_close(struct cpu_counters *counters);
