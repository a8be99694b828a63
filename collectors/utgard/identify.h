#pragma once

#include "collectors/gpu/gpu.h"

gpu_identifier identify_utgard;
