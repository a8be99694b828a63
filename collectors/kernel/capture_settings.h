/* The settings that decide what is read, and that a capture therefore carries. */
#pragma once

#include "collectors/kernel/capture_format.h"
#include "exporter/config/options.h"

bool capture_carries(const struct option_info *option);
/* False, with the settings unchanged, if the capture has a value that its option does not take. */
bool capture_dictate(const struct capture *capture, struct settings *settings);
