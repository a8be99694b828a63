/* A GPU as discovery found it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "collectors/kernel/kernel.h"

#define MAX_GPUS 8

enum gpu_driver {
    GPU_PANFROST = 1 << 0,
    GPU_PANTHOR = 1 << 1,
    GPU_TYR = 1 << 2,
    GPU_LIMA = 1 << 3,
    GPU_KBASE = 1 << 4,
    GPU_UTGARD = 1 << 5,
    GPU_OTHER_DRM = 1 << 6, /* only with --gpu.drivers=all; stays the last */
    GPU_ANY_DRIVER = (GPU_OTHER_DRM << 1) - 1,
};

/* Zero or empty where it is not known, such as when the device node may not be opened. */
struct gpu_identity {
    char model[48];
    char architecture[16];
    char driver_version[48];
    uint64_t id; /* the whole GPU_ID register */
    uint64_t features;
    uint64_t shader_present;
    uint64_t l2_present;
    unsigned l2_slices;
    unsigned core_groups;
    unsigned bus_bytes;
    unsigned cores;         /* shader cores, or pixel processors on Utgard */
    bool predates_counters; /* the driver is a kbase with no counter reader */
};

struct gpu {
    unsigned index;      /* the `gpu` label */
    unsigned gpu_count;  /* how many were found in all */
    unsigned generation; /* changes when the driver is bound again */
    enum gpu_driver driver;
    char driver_name[32];
    char device[64];             /* ff9a0000.gpu */
    char path[KERNEL_PATH_SIZE]; /* /sys/devices/platform/ff9a0000.gpu */
    char node[64];               /* /dev/dri/renderD128 */
    struct gpu_identity identity;
};

/* Fills in what the driver tells. The model and architecture follow from the id, if left empty. */
typedef int gpu_identifier(struct kernel *kernel, const struct gpu *gpu,
                           struct gpu_identity *identity);

/* The width of the external bus, from the L2_FEATURES register; 0 if that makes no sense. */
static inline unsigned gpu_bus_bytes(uint32_t l2_features)
{
    unsigned log2_bits = l2_features >> 24;

    return log2_bits >= 3 && log2_bits <= 12 ? 1U << (log2_bits - 3) : 0;
}
