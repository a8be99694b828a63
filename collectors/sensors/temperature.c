/* A GPU's temperature: the hottest of its thermal zones. */
#include <errno.h>

#include "collectors/sensors/thermal.h"

/* Drivers give values beyond these for a sensor that is not ready or has failed. */
#define COLDEST_MILLICELSIUS (-100000)
#define HOTTEST_MILLICELSIUS 200000

struct temperature {
    struct gpu_thermal found;
    struct source *zones[MAX_GPU_ZONES];
};

static int open_temperature(void *state, const struct environment *env, struct report *report)
{
    struct temperature *temperature = state;
    int error = find_gpu_thermal(env, &temperature->found);

    if (error < 0)
        return report_errno(report, error, THERMAL_CLASS);
    if (temperature->found.zone_count > 0)
        return 0;
    report_problem(report, PROBLEM_NO_TEMPERATURE, "no zone in " THERMAL_CLASS " is that of %s",
                   env->gpu->device);
    return -ENOENT;
}

static int read_zone(struct kernel *kernel, const char *entry, struct source **zone,
                     int64_t *millicelsius)
{
    int error = 0;

    if (!*zone)
        error = source_open(kernel, zone, SOURCE_ATTRIBUTE, THERMAL_CLASS "/%s/temp", entry);
    if (error >= 0)
        error = source_read_number(*zone, millicelsius);
    if (error < 0)
        return error;
    return *millicelsius < COLDEST_MILLICELSIUS || *millicelsius > HOTTEST_MILLICELSIUS ? -EBADMSG
                                                                                        : 0;
}

static int sample_temperature(void *state, const struct environment *env, struct report *report)
{
    struct temperature *temperature = state;
    int64_t hottest = INT64_MIN;
    int error = 0;

    for (unsigned i = 0; i < temperature->found.zone_count && error != -ENODEV; i++) {
        const char *entry = temperature->found.zones[i];
        int64_t millicelsius = 0;

        error = read_zone(env->kernel, entry, &temperature->zones[i], &millicelsius);
        if (error < 0)
            (void)report_errno(report, error, THERMAL_CLASS "/%s/temp", entry);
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
    for (unsigned i = 0; i < MAX_GPU_ZONES; i++)
        source_close(&temperature->zones[i]);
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
