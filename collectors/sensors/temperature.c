/* A GPU's temperature: the hottest of its thermal zones. */
#include <errno.h>
#include <string.h>

#include "collectors/sensors/thermal.h"
#include "common/text.h"

/* Drivers give values beyond these for a sensor that is not ready or has failed. */
#define COLDEST_MILLICELSIUS (-100000)
#define HOTTEST_MILLICELSIUS 200000

/* Vendor kernels with no zone for the GPU, which list all sensors in one file. */
static const struct vendor_sensor {
    const char *device, *path, *line;
} vendor_sensors[] = {
    {"11800000.mali", "/sys/devices/10060000.tmu/temp", "sensor4 :"}, /* Exynos 5422, Linux 3.10 */
};

struct thermometer {
    char path[64];
    struct source *source;
};

struct temperature {
    unsigned count;
    struct thermometer thermometers[MAX_GPU_ZONES];
    const char *vendor_line;
};

static void find_vendor_sensor(struct temperature *temperature, const struct environment *env)
{
    struct thermometer *only = &temperature->thermometers[0];
    char real[KERNEL_PATH_SIZE];

    for (size_t i = 0; i < COUNT_OF(vendor_sensors); i++) {
        const struct vendor_sensor *sensor = &vendor_sensors[i];

        if (strcmp(sensor->device, env->gpu->device) == 0 &&
            kernel_resolve(env->kernel, real, sizeof(real), "%s", sensor->path) >= 0) {
            (void)text_copy(only->path, sizeof(only->path), sensor->path);
            temperature->vendor_line = sensor->line;
            temperature->count = 1;
        }
    }
}

static int open_temperature(void *state, const struct environment *env, struct report *report)
{
    struct temperature *temperature = state;
    struct gpu_thermal found;
    int error = find_gpu_thermal(env, &found);

    if (error < 0)
        return report_errno(report, error, THERMAL_CLASS);
    temperature->count = found.zone_count;
    for (unsigned i = 0; i < found.zone_count; i++)
        (void)text_format(temperature->thermometers[i].path,
                          sizeof(temperature->thermometers->path), THERMAL_CLASS "/%s/temp",
                          found.zones[i]);
    if (temperature->count == 0)
        find_vendor_sensor(temperature, env);
    if (temperature->count > 0)
        return 0;
    report_problem(report, PROBLEM_NO_TEMPERATURE, "no zone in " THERMAL_CLASS " is that of %s",
                   env->gpu->device);
    return -ENOENT;
}

static int read_vendor_line(struct source *source, const char *prefix, int64_t *millicelsius)
{
    char text[256];
    ssize_t length = source_read(source, text, sizeof(text));

    if (length < 0)
        return (int)length;
    const char *line = strstr(text, prefix), *value = line ? line + strlen(prefix) : "";
    /* It gives 0 for a sensor that did not answer. */
    return text_take_i64(&value, millicelsius) && *value == '\n' && *millicelsius ? 0 : -EBADMSG;
}

static int read_thermometer(struct kernel *kernel, struct thermometer *thermometer,
                            const char *vendor_line, int64_t *millicelsius)
{
    int error = 0;

    if (!thermometer->source)
        error =
            source_open(kernel, &thermometer->source, SOURCE_ATTRIBUTE, "%s", thermometer->path);
    if (error < 0)
        return error;
    error = vendor_line ? read_vendor_line(thermometer->source, vendor_line, millicelsius)
                        : source_read_number(thermometer->source, millicelsius);
    if (error < 0)
        return error;
    bool possible = *millicelsius >= COLDEST_MILLICELSIUS && *millicelsius <= HOTTEST_MILLICELSIUS;
    return possible ? 0 : -EBADMSG;
}

static int sample_temperature(void *state, const struct environment *env, struct report *report)
{
    struct temperature *temperature = state;
    int64_t hottest = INT64_MIN;
    int error = 0;

    for (unsigned i = 0; i < temperature->count && error != -ENODEV; i++) {
        struct thermometer *thermometer = &temperature->thermometers[i];
        int64_t millicelsius = 0;

        error = read_thermometer(env->kernel, thermometer, temperature->vendor_line, &millicelsius);
        if (error < 0)
            (void)report_errno(report, error, "%s", thermometer->path);
        else
            hottest = GREATER(hottest, millicelsius);
    }
    /* A zone that went away can come back under another number. */
    if (hottest == INT64_MIN || error == -ENODEV)
        return error;
    report_level(report, METRIC_TEMPERATURE, NO_LABELS, (double)hottest / 1000);
    return 0;
}

static void close_temperature(void *state, const struct environment *env)
{
    struct temperature *temperature = state;

    (void)env;
    for (unsigned i = 0; i < temperature->count; i++)
        source_close(&temperature->thermometers[i].source);
}

const struct collector temperature_collector = {
    .id = COLLECTOR_SENSORS,
    .drivers = GPU_ANY_DRIVER,
    .min_period_ns = 100 * MILLISECOND,
    .state_size = sizeof(struct temperature),
    .open = open_temperature,
    .sample = sample_temperature,
    .close = close_temperature,
};
