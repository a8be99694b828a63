/* Some trace events and log lines name a driver and not a device. */
#pragma once

#include "collectors/gpu/gpu.h"

/* Whether the GPU's driver serves another GPU too, or may. */
bool gpu_has_twin(struct kernel *kernel, const struct gpu *gpu);
