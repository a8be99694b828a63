/* Sets of CPUs, as the kernel lists them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "collectors/kernel/kernel.h"

/* A set is a uint64_t with a bit for each CPU, so only CPUs 0 to 63 can be in one. */
#define MAX_CPUS 64
#define CPU_BIT(cpu) (UINT64_C(1) << (cpu))
#define CPU_DIRECTORY "/sys/devices/system/cpu"

struct cpu_list {
    uint64_t set;
    bool beyond_limit; /* it also names CPUs that do not fit in the set */
};

/* The lowest CPU of the set that is `from` or higher; MAX_CPUS if there is none. */
static inline int cpus_next(uint64_t set, int from)
{
    return from < MAX_CPUS && set >> from ? from + __builtin_ctzll(set >> from) : MAX_CPUS;
}

#define FOR_EACH_CPU(cpu, set)                                                                     \
    for (int(cpu) = cpus_next(set, 0); (cpu) < MAX_CPUS; (cpu) = cpus_next(set, (cpu) + 1))

/* Text such as "0-3,6\n" or cpufreq's "0 1 2\n", which may be empty. -EBADMSG for anything else. */
int cpus_parse(const char *text, struct cpu_list *list);
/* The same from a file. */
int cpus_read(struct kernel *kernel, struct cpu_list *list, const char *directory,
              const char *file);

/* Possible CPUs never change. Many of them may be empty sockets. */
int cpus_possible(struct kernel *kernel, struct cpu_list *list);
int cpus_online(struct kernel *kernel, struct cpu_list *list);
/* The same for those who ask often: the file stays open in `*source`, which starts as NULL. */
int cpus_watch_online(struct kernel *kernel, struct source **source, struct cpu_list *list);

/* A CPU's number as a label value. */
struct cpu_label {
    char text[3];
};
struct cpu_label cpu_label(int cpu);
