/* The entries of /sys/class/devfreq. Their names vary by kernel, so they go by their devices. */
#pragma once

#include "collectors/kernel/kernel.h"

#define DEVFREQ_CLASS "/sys/class/devfreq"

/* The devfreq folder of the device at this real path. It is left empty if there is none. */
bool find_devfreq_folder(struct kernel *kernel, const char *device_path,
                         char folder[KERNEL_PATH_SIZE]);
