/* Perf events on one CPU that count together, and are read with one interrupt to that CPU. */
#pragma once

#include "collectors/pmu/perf_sysfs.h"
#include "collectors/report.h"

#define MAX_GROUP_SIZE 7

struct group_counts {
    uint64_t enabled_ns;
    uint64_t running_ns; /* less than that while groups take turns on the counters */
    uint64_t values[MAX_GROUP_SIZE];
};

struct counter_group {
    struct source *members[MAX_GROUP_SIZE];
    unsigned size;
    struct group_counts last;
    int64_t last_ns;
};

/* -EINVAL if the PMU has no counter left for it. */
int group_add(struct counter_group *group, struct kernel *kernel, const struct event_code *code,
              int cpu, const char *name);
/* Takes the baseline, once all members are in. */
int group_start(struct counter_group *group);
/*
 * What was counted since the last read. -ENODEV once the CPU has been offline, after which the
 * group never counts again; -ERANGE if a total fell; -EAGAIN if no time has passed.
 */
int group_read(struct counter_group *group, struct group_counts *increase);
/* Leaves it empty and ready for use. */
void group_close(struct counter_group *group);

/* An estimate for the whole interval. The group must have run for some of it. */
double group_scaled(const struct group_counts *increase, unsigned member);

/* Says why perf_event_open failed, and which privilege it wants. Returns the error. */
int report_perf_failure(struct report *report, struct kernel *kernel, int error, const char *pmu);
