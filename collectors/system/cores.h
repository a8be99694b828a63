/* Which kind of core each CPU is. */
#pragma once

#include "collectors/system/cpus.h"

#define CORE_NAME_SIZE 64

struct cores {
    char names[MAX_CPUS][CORE_NAME_SIZE]; /* such as "Cortex-A53"; empty where it is not known */
    bool arm;
};

/* Adds what /proc/cpuinfo says. It lists online CPUs only, so the others keep their names. */
void cores_parse(const char *cpuinfo, struct cores *cores);
int cores_read(struct kernel *kernel, struct cores *cores);

/* Whether these CPUs are known to be of more than one kind. */
bool cores_are_mixed(const struct cores *cores, uint64_t cpus);
