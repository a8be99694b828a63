/* The clocks of the devfreq devices that are not Mali GPUs: memory, buses, NPUs and codecs. */
#include "collectors/devfreq/devices.h"

#include <errno.h>
#include <string.h>

#include "collectors/devfreq/residency.h"
#include "collectors/gpu/drivers.h"
#include "common/text.h"

/* An Exynos 5422 has this many, and they fill the share of series that a GPU leaves. */
#define MAX_DEVICES 17
#define NAMES_SIZE 2048

static bool resolve_device(struct kernel *kernel, const char *entry, char path[KERNEL_PATH_SIZE])
{
    return kernel_resolve(kernel, path, KERNEL_PATH_SIZE, DEVFREQ_CLASS "/%s/device", entry) >= 0;
}

bool find_devfreq_folder(struct kernel *kernel, const char *device_path,
                         char folder[KERNEL_PATH_SIZE])
{
    char names[NAMES_SIZE], path[KERNEL_PATH_SIZE];
    ssize_t length = kernel_list(kernel, names, sizeof(names), "%s/devfreq", device_path);

    if (length > 0 && text_format(folder, KERNEL_PATH_SIZE, "%s/devfreq/%s", device_path, names))
        return true;
    length = kernel_list(kernel, names, sizeof(names), DEVFREQ_CLASS);
    FOR_EACH_NAME (entry, names, length) {
        if (resolve_device(kernel, entry, path) && strcmp(path, device_path) == 0 &&
            text_format(folder, KERNEL_PATH_SIZE, DEVFREQ_CLASS "/%s", entry))
            return true;
    }
    folder[0] = '\0';
    return false;
}

static bool is_mali(struct kernel *kernel, const char *entry)
{
    char path[KERNEL_PATH_SIZE];

    return kernel_resolve(kernel, path, sizeof(path), DEVFREQ_CLASS "/%s/device/driver", entry) >=
               0 &&
           is_mali_driver(text_basename(path));
}

struct device {
    char folder[KERNEL_PATH_SIZE];
    char name[64];
    struct device_clock clock;
    struct residency residency;
};

static int open_device(void *state, const struct environment *env, struct report *report)
{
    struct device *device = state;
    char path[KERNEL_PATH_SIZE];

    /* An entry called devfreqN may have passed to another device since it was listed. */
    if (!resolve_device(env->kernel, env->instance, path) || is_mali(env->kernel, env->instance))
        return report_errno(report, -ENOENT, DEVFREQ_CLASS "/%s", env->instance);
    (void)text_copy(device->name, sizeof(device->name), text_basename(path));
    (void)text_format(device->folder, sizeof(device->folder), DEVFREQ_CLASS "/%s", env->instance);
    device_clock_open(&device->clock, env->kernel, device->folder, &devfreq_clock_files);
    residency_open(&device->residency, env->kernel, device->folder);
    return 0;
}

static int sample_device(void *state, const struct environment *env, struct report *report)
{
    struct device *device = state;
    struct residency *residency = &device->residency;
    double hertz = device_clock_read(&device->clock, true, report);

    if (device->clock.clock.error == -ENODEV || device->clock.cached_clock.error == -ENODEV)
        return -ENODEV;
    if (hertz > 0)
        report_level(report, METRIC_DEVICE_FREQUENCY, LABELS(device->name), hertz);
    if (!env->settings->devfreq_residency)
        return 0;
    (void)device_clock_top(&device->clock, kernel_now(env->kernel), report);
    if (!residency_update(residency, &device->clock, false, report))
        return 0;
    for (unsigned i = 0; i < residency->totals.count; i++)
        report_increase(report, METRIC_DEVICE_FREQUENCY_SECONDS,
                        LABELS(device->name, residency->labels[i]), residency->seconds[i]);
    return 0;
}

static void close_device(void *state, const struct environment *env)
{
    struct device *device = state;

    (void)env;
    device_clock_close(&device->clock);
    residency_close(&device->residency);
}

static const struct collector device_collector = {
    .id = COLLECTOR_DEVFREQ,
    .min_period_ns = 5 * SECOND,
    .state_size = sizeof(struct device),
    .open = open_device,
    .sample = sample_device,
    .close = close_device,
};

static int list_devices(void *state, const struct environment *env, struct report *report)
{
    char names[NAMES_SIZE];
    ssize_t length = kernel_list(env->kernel, names, sizeof(names), DEVFREQ_CLASS);
    unsigned count = 0;

    (void)state;
    if (length < 0 && length != -ENOENT)
        return report_errno(report, (int)length, DEVFREQ_CLASS);
    FOR_EACH_NAME (entry, names, length) {
        if (!is_mali(env->kernel, entry) && ++count <= MAX_DEVICES)
            report_instance(report, &device_collector, entry);
    }
    if (count > MAX_DEVICES)
        report_problem(report, PROBLEM_SERIES_LIMIT, "only the first %d of %u devfreq devices",
                       MAX_DEVICES, count);
    return 0;
}

const struct collector devfreq_devices_collector = {
    .id = COLLECTOR_DEVFREQ,
    .min_period_ns = 60 * SECOND,
    .sample = list_devices,
};
