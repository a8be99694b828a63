/* Asking the mainline drivers what GPU they have. None of these questions wakes it. */
#pragma once

#include "collectors/gpu/gpu.h"

gpu_identifier identify_panfrost, identify_panthor, identify_lima, identify_other_drm;
