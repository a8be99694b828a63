/* The PMUs of the CPUs, of which a big.LITTLE chip has one for each kind of core. */
#pragma once

#include "collectors/pmu/events.h"
#include "collectors/pmu/perf_sysfs.h"
#include "collectors/system/cores.h"

#define MAX_CORE_PMUS 8

enum pmu_family {
    FAMILY_ARMV7,
    FAMILY_ARMV8,
    FAMILY_OTHER
};

struct core_pmu {
    char name[64];
    enum pmu_family family;
    uint64_t cpus;    /* offline ones included; all possible ones where the kernel does not say */
    unsigned offered; /* EVENT_BITs of the listed events that have a code */
    struct event_code codes[MAX_EVENTS];
};

struct core_pmus {
    struct core_pmu pmus[MAX_CORE_PMUS];
    unsigned count;
};

/* Finds those that can count cycles, which may be none, and each one's codes for the events. */
int core_pmus_find(struct kernel *kernel, const struct event_list *events, bool arm,
                   struct core_pmus *found);
