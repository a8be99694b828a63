/* Processes grouped by app and service. The heaviest groups have series; the rest are `other`. */
#pragma once

#include "collectors/report.h"

/* With four engines, memory and CPU time each, these and `other` fit the collector's share. */
#define MAX_SHOWN_GROUPS 15U

/* What was used since the last publication. */
struct app_use {
    unsigned engines; /* ENGINE_BITs of those that are known */
    double busy_seconds[ENGINE_COUNT];
    double cpu_seconds;
    double memory_bytes;
    bool has_cpu, has_memory;
    bool alive;
    double weight; /* its claim to a series: about its recent share of the GPU */
};

struct app_group {
    /* Repair makes at most three bytes of one. */
    char app[3 * sizeof(((struct process *)NULL)->app)];
    char service[3 * sizeof(((struct process *)NULL)->service)];
    struct app_use use;
    int64_t shown_ns, alive_ns;
};

struct app_groups {
    struct app_group shown[MAX_SHOWN_GROUPS], other;
    struct app_group challenger; /* the heaviest of those that are in `other` */
    unsigned count, limit;
    bool other_exists;
    int64_t next_swap_ns;
};

void app_groups_init(struct app_groups *groups);
/* For each process, before each report. The first to come take the free places. */
void app_groups_add(struct app_groups *groups, const struct process *process,
                    const struct app_use *use, int64_t elapsed_ns);
/* Without `timed`, nothing tells what the living groups are doing on the GPU. */
void app_groups_report(struct app_groups *groups, struct report *report, bool timed,
                       int64_t elapsed_ns);
