#include "collectors/trace/twin.h"

#include <string.h>

#include "common/text.h"

bool gpu_has_twin(struct kernel *kernel, const struct gpu *gpu)
{
    char names[2048], driver[KERNEL_PATH_SIZE];
    unsigned served = 0;
    ssize_t length;

    if (gpu->gpu_count < 2)
        return false;
    length = kernel_list(kernel, names, sizeof(names), "/sys/class/drm");
    FOR_EACH_NAME (name, names, length) {
        if (text_after(name, "renderD") &&
            kernel_resolve(kernel, driver, sizeof(driver), "/sys/class/drm/%s/device/driver",
                           name) >= 0)
            served += strcmp(text_basename(driver), gpu->driver_name) == 0;
    }
    return length < 0 || served > 1;
}
