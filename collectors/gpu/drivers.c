#include "collectors/gpu/drivers.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "collectors/gpu/identify_drm.h"
#include "collectors/hwcnt/models.h"
#include "collectors/kbase/device.h"
#include "collectors/utgard/identify.h"
#include "common/text.h"

#define ADRENO_DRIVER "/sys/bus/platform/drivers/adreno"

struct driver {
    enum gpu_driver id;
    const char *name;
    const char *class;       /* under /sys/class */
    const char *node_prefix; /* the class entry is this and a number, or this alone if unnumbered */
    bool numbered;
    const char *sysfs_name; /* the name of the device's driver link; NULL matches any */
    gpu_identifier *identify;
};

/* The first row that matches wins. Ioctl numbers collide, so only sysfs may name the driver. */
static const struct driver drivers[] = {
    {GPU_PANFROST, "panfrost", "drm", "renderD", true, "panfrost", identify_panfrost},
    {GPU_PANTHOR, "panthor", "drm", "renderD", true, "panthor", identify_panthor},
    {GPU_TYR, "tyr", "drm", "renderD", true, "tyr", identify_panthor},
    {GPU_LIMA, "lima", "drm", "renderD", true, "lima", identify_lima},
    {GPU_KBASE, "kbase", "misc", "mali", true, NULL, identify_kbase},
    {GPU_UTGARD, "utgard", "misc", "mali", false, NULL, identify_utgard},
    {GPU_OTHER_DRM, NULL, "drm", "renderD", true, NULL, identify_other_drm},
};

static const struct {
    const char *name, *node_directory;
} classes[] = {{"drm", "/dev/dri"}, {"misc", "/dev"}};

static const struct driver *driver_of(const struct gpu *gpu)
{
    const struct driver *driver = drivers;

    while (driver->id != gpu->driver)
        driver++;
    return driver;
}

/* With no sysfs name, the first driver that could have such an entry. */
static const struct driver *match(const char *class, const char *entry, const char *sysfs_name)
{
    for (const struct driver *driver = drivers; driver < drivers + COUNT_OF(drivers); driver++) {
        const char *rest = text_after(entry, driver->node_prefix);
        uint64_t number;

        if (!rest || strcmp(class, driver->class) != 0 ||
            text_take_u64(&rest, &number) != driver->numbered || *rest)
            continue;
        if (!sysfs_name || !driver->sysfs_name || strcmp(sysfs_name, driver->sysfs_name) == 0)
            return driver;
    }
    return NULL;
}

/* msm gives its nodes to the display controller. The clock and the power state are the Adreno's. */
static void find_adreno(struct kernel *kernel, struct gpu *gpu)
{
    char names[256], path[KERNEL_PATH_SIZE];
    ssize_t length = kernel_list(kernel, names, sizeof(names), ADRENO_DRIVER);

    FOR_EACH_NAME (name, names, length) {
        if (strchr(name, '.') &&
            kernel_resolve(kernel, path, sizeof(path), ADRENO_DRIVER "/%s", name) >= 0)
            (void)text_copy(gpu->path, sizeof(gpu->path), path);
    }
}

bool is_mali_driver(const char *sysfs_name)
{
    /* Vendors rename Arm's drivers, but keep the start that the device node has. */
    for (const struct driver *driver = drivers; driver < drivers + COUNT_OF(drivers); driver++)
        if (driver->id != GPU_OTHER_DRM &&
            text_after(sysfs_name, driver->sysfs_name ? driver->sysfs_name : driver->node_prefix))
            return true;
    return false;
}

static int examine(struct kernel *kernel, const char *class, const char *entry, struct gpu *gpu)
{
    char link[KERNEL_PATH_SIZE];

    memset(gpu, 0, sizeof(*gpu));
    if (!match(class, entry, NULL))
        return -ENOENT;
    ssize_t result = kernel_resolve(kernel, gpu->path, sizeof(gpu->path), "/sys/class/%s/%s/device",
                                    class, entry);
    if (result < 0)
        return (int)result;
    result = kernel_resolve(kernel, link, sizeof(link), "%s/driver", gpu->path);
    if (result < 0 && result != -ENOENT)
        return (int)result;
    const struct driver *driver = match(class, entry, text_basename(link));
    if (!driver || (!driver->name && !*link))
        return -ENOENT;
    gpu->driver = driver->id;
    (void)text_copy(gpu->driver_name, sizeof(gpu->driver_name),
                    driver->name ? driver->name : text_basename(link));
    if (text_after(gpu->driver_name, "msm"))
        find_adreno(kernel, gpu);
    (void)text_copy(gpu->device, sizeof(gpu->device), text_basename(gpu->path));
    return 0;
}

static int by_device(const void *a, const void *b)
{
    return strcmp(((const struct gpu *)a)->device, ((const struct gpu *)b)->device);
}

static bool is_listed(const struct gpu *gpus, int count, const struct gpu *gpu)
{
    for (int i = 0; i < count; i++)
        if (strcmp(gpus[i].path, gpu->path) == 0)
            return true;
    return false;
}

int find_gpus(struct kernel *kernel, bool other_makers, struct gpu gpus[MAX_GPUS])
{
    int count = 0;

    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        char entries[8192];
        ssize_t length =
            kernel_list(kernel, entries, sizeof(entries), "/sys/class/%s", classes[i].name);

        /* Not being able to look is not the same as there being no GPU. */
        if (length < 0 && length != -ENOENT)
            return (int)length;
        FOR_EACH_NAME (entry, entries, length) {
            struct gpu gpu;
            int result = examine(kernel, classes[i].name, entry, &gpu);

            if (result == -ENOMEM)
                return result;
            if (result < 0 || count == MAX_GPUS || is_listed(gpus, count, &gpu) ||
                (gpu.driver == GPU_OTHER_DRM && !other_makers))
                continue;
            (void)text_format(gpu.node, sizeof(gpu.node), "%s/%s", classes[i].node_directory,
                              entry);
            gpus[count++] = gpu;
        }
    }
    qsort(gpus, (size_t)count, sizeof(*gpus), by_device);
    return count;
}

int open_gpu_binding(struct kernel *kernel, const struct gpu *gpu, struct source **binding)
{
    return source_open(kernel, binding, SOURCE_ATTRIBUTE, "/sys/class/%s/%s/dev",
                       driver_of(gpu)->class, text_basename(gpu->node));
}

int identify_gpu(struct kernel *kernel, struct gpu *gpu)
{
    struct gpu_identity *identity = &gpu->identity;
    int result = driver_of(gpu)->identify(kernel, gpu, identity);
    const struct gpu_model *model = identity->id ? gpu_model_find(identity->id) : NULL;

    if (!identity->cores)
        identity->cores = (unsigned)__builtin_popcountll(identity->shader_present);
    if (model) {
        (void)text_copy(identity->model, sizeof(identity->model),
                        gpu_model_name(model, identity->cores, identity->features));
        (void)text_copy(identity->architecture, sizeof(identity->architecture),
                        gpu_model_architecture(model));
    } else if (identity->id && !*identity->model) {
        (void)text_format(identity->model, sizeof(identity->model), "Mali (id %#llx)",
                          (unsigned long long)identity->id);
    }
    return result;
}
