#pragma once

#include "collectors/system/cpus.h"

/* USER_HZ, on every architecture that we run on. */
#define STAT_TICKS_PER_SECOND 100

struct cpu_times {
    struct cpu_list online;
    uint64_t busy_ticks[MAX_CPUS];
};

/* Takes the lines of single CPUs. -EBADMSG if there is none, or one is cut or garbled. */
int proc_stat_parse(const char *text, struct cpu_times *times);
