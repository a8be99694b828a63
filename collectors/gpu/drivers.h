/* The GPU drivers that we know, and where their devices show up. */
#pragma once

#include "collectors/gpu/gpu.h"

/* By the name of a device's driver link. */
bool is_mali_driver(const char *sysfs_name);
/* Fills in the driver, device, path and node of each GPU, in order of device name. */
int find_gpus(struct kernel *kernel, bool other_makers, struct gpu gpus[MAX_GPUS]);
/* Opens the sysfs file whose reads fail once the driver has let go of this GPU. */
int open_gpu_binding(struct kernel *kernel, const struct gpu *gpu, struct source **binding);
/* Asks the driver, and names the model. What was learnt is kept even if it then fails. */
int identify_gpu(struct kernel *kernel, struct gpu *gpu);
