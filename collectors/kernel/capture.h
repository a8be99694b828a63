/* Recording what passes the seam, and playing it back. */
#pragma once

#include "collectors/kernel/backend.h"
#include "exporter/config/settings.h"

/* Logs why it fails. Changes the settings that a capture dictates, such as the interval. */
int replay_kernel_new(const char *path, struct settings *settings, struct kernel **kernel);
