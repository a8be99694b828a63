#include "collectors/sensors/thermal.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#include "collectors/devfreq/devices.h"
#include "common/text.h"

#define NAMES_SIZE 4096
/* Older kernels cut a cooling device's type to this many characters. */
#define CUT_TYPE_LENGTH 19
#define MAX_UNNAMED 8

/* Up to Linux 5.10 the cooling devices of devfreq are only numbered. */
struct unnamed_coolers {
    unsigned count;
    const char *entries[MAX_UNNAMED];
};

bool is_only_gpu(const struct gpu *gpu)
{
    return gpu->gpu_count == 1 && !strstr(gpu->path, "/pci");
}

static bool is_gpu_zone(const char *type)
{
    return strncasecmp(type, "gpu", 3) == 0;
}

static bool cools_device(const char *type, const char *device)
{
    const char *name = text_after(type, "devfreq-");

    return name && (strlen(type) == CUT_TYPE_LENGTH ? text_after(device, name) != NULL
                                                    : strcmp(name, device) == 0);
}

static bool zone_throttles(struct kernel *kernel, const char *zone, const char *cooling)
{
    char names[NAMES_SIZE], path[KERNEL_PATH_SIZE];
    ssize_t length = kernel_list(kernel, names, sizeof(names), THERMAL_CLASS "/%s", zone);

    FOR_EACH_NAME (name, names, length) {
        if (text_after(name, "cdev") && !strchr(name, '_') &&
            kernel_resolve(kernel, path, sizeof(path), THERMAL_CLASS "/%s/%s", zone, name) >= 0 &&
            strcmp(text_basename(path), cooling) == 0)
            return true;
    }
    return false;
}

static bool is_only_devfreq_device(const struct environment *env)
{
    char names[NAMES_SIZE], folder[KERNEL_PATH_SIZE];
    ssize_t length = kernel_list(env->kernel, names, sizeof(names), DEVFREQ_CLASS);

    return length > 0 && (size_t)length == strlen(names) + 1 &&
           find_devfreq_folder(env->kernel, env->gpu->path, folder);
}

/* The one that the GPU's zones throttle, or else the only one that there can be. */
static const char *choose_unnamed(const struct environment *env, const struct gpu_thermal *found,
                                  const struct unnamed_coolers *unnamed)
{
    const char *chosen = NULL;

    for (unsigned i = 0; i < unnamed->count; i++) {
        bool linked = false;

        for (unsigned zone = 0; zone < found->zone_count && !linked; zone++)
            linked = zone_throttles(env->kernel, found->zones[zone], unnamed->entries[i]);
        if (linked && chosen)
            return NULL;
        if (linked)
            chosen = unnamed->entries[i];
    }
    if (!chosen && unnamed->count == 1 && is_only_devfreq_device(env))
        chosen = unnamed->entries[0];
    return chosen;
}

/* With several GPUs, a zone is this one's only if it throttles it. */
static void keep_linked_zones(struct kernel *kernel, struct gpu_thermal *found)
{
    unsigned kept = 0;

    for (unsigned i = 0; i < found->zone_count; i++)
        if (found->cooling[0] && zone_throttles(kernel, found->zones[i], found->cooling))
            memmove(found->zones[kept++], found->zones[i], THERMAL_ENTRY_SIZE);
    found->zone_count = kept;
}

int find_gpu_thermal(const struct environment *env, struct gpu_thermal *found)
{
    char names[NAMES_SIZE], type[96];
    ssize_t length = kernel_list(env->kernel, names, sizeof(names), THERMAL_CLASS);
    struct unnamed_coolers unnamed = {0};

    *found = (struct gpu_thermal){0};
    if (length < 0)
        return length == -ENOENT ? 0 : (int)length;
    FOR_EACH_NAME (entry, names, length) {
        if (kernel_read_line(env->kernel, type, sizeof(type), THERMAL_CLASS "/%s/type", entry) < 0)
            continue;
        if (text_after(entry, "thermal_zone")) {
            if (is_gpu_zone(type) && found->zone_count < MAX_GPU_ZONES)
                (void)text_copy(found->zones[found->zone_count++], THERMAL_ENTRY_SIZE, entry);
        } else if (cools_device(type, env->gpu->device)) {
            (void)text_copy(found->cooling, sizeof(found->cooling), entry);
        } else if (text_after(type, "thermal-devfreq-") && unnamed.count < MAX_UNNAMED) {
            unnamed.entries[unnamed.count++] = entry;
        }
    }
    if (!is_only_gpu(env->gpu))
        keep_linked_zones(env->kernel, found);
    const char *cooling = found->cooling[0] ? NULL : choose_unnamed(env, found, &unnamed);
    if (cooling)
        (void)text_copy(found->cooling, sizeof(found->cooling), cooling);
    return 0;
}
