/* Finds a GPU's thermal zones and cooling device, which sysfs does not link to it. */
#pragma once

#include "collectors/collector.h"

#define THERMAL_CLASS "/sys/class/thermal"
#define THERMAL_ENTRY_SIZE 32
#define MAX_GPU_ZONES 4

/* Entries of THERMAL_CLASS. */
struct gpu_thermal {
    unsigned zone_count;
    char zones[MAX_GPU_ZONES][THERMAL_ENTRY_SIZE];
    char cooling[THERMAL_ENTRY_SIZE]; /* empty if there is none */
};

/* Finding nothing is no error. */
int find_gpu_thermal(const struct environment *env, struct gpu_thermal *found);

/* Whether a sensor that is only called "gpu" can be taken for this GPU's. */
bool is_only_gpu(const struct gpu *gpu);
