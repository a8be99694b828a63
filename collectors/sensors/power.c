/* Power and energy of the GPU's rail, and of the board's other rails under their own names. */
#include <errno.h>

#include "collectors/sensors/integral.h"
#include "collectors/sensors/rails.h"

/* Each reading is a transfer on a shared bus, and the chips average over about 35 ms. */
#define GPU_PERIOD (100 * MILLISECOND)
#define RAIL_PERIOD (5 * SECOND)
/* A ZCU102 has this many, and they fill the share of series that a GPU leaves. */
#define MAX_OTHER_RAILS 18
#define MAX_MICROWATTS INT64_C(2000000000)

struct meter {
    struct rail rail;
    struct source *power, *enable;
    struct integral energy;
};

static const char *power_file(const struct rail *rail)
{
    return rail->hardkernel ? "sensor_W" : "power1_input";
}

static int open_meter(struct meter *meter, struct kernel *kernel, struct report *report)
{
    const struct rail *rail = &meter->rail;
    int error = source_open(kernel, &meter->power, SOURCE_ATTRIBUTE, "%s/%s", rail->folder,
                            power_file(rail));

    if (error >= 0 && rail->hardkernel)
        error = source_open(kernel, &meter->enable, SOURCE_ATTRIBUTE, "%s/enable", rail->folder);
    return error < 0 ? report_errno(report, error, "%s", rail->folder) : 0;
}

static void close_meter(void *state, const struct environment *env)
{
    struct meter *meter = state;

    (void)env;
    source_close(&meter->power);
    source_close(&meter->enable);
}

/* Hardkernel's driver repeats its last value for as long as it is not enabled. */
static int check_enabled(struct meter *meter, struct report *report)
{
    int64_t enabled = 1;
    int error = meter->enable ? source_read_number(meter->enable, &enabled) : 0;

    if (error < 0)
        return report_errno(report, error, "%s/enable", meter->rail.folder);
    if (enabled)
        return 0;
    report_problem(report, PROBLEM_SENSOR_OFF, "%s/enable is 0", meter->rail.folder);
    return -EAGAIN;
}

static int read_microwatts(struct meter *meter, int64_t *microwatts)
{
    char text[32];

    if (!meter->rail.hardkernel)
        return source_read_number(meter->power, microwatts);
    ssize_t length = source_read(meter->power, text, sizeof(text));
    return length < 0 ? (int)length : parse_microwatts(text, microwatts);
}

static int sample_meter(void *state, const struct environment *env, struct report *report)
{
    struct meter *meter = state;
    const struct rail *rail = &meter->rail;
    int64_t microwatts = 0;
    int error = check_enabled(meter, report);

    if (error < 0)
        return error;
    error = read_microwatts(meter, &microwatts);
    if (error < 0 || microwatts < 0 || microwatts > MAX_MICROWATTS)
        return report_errno(report, error < 0 ? error : -EBADMSG, "%s/%s", rail->folder,
                            power_file(rail));

    double watts = (double)microwatts / 1e6;
    double joules = integrate(&meter->energy, watts, source_time(meter->power), env,
                              env->gpu ? GPU_PERIOD : RAIL_PERIOD);
    if (env->gpu) {
        report_level(report, METRIC_POWER, NO_LABELS, watts);
        report_increase(report, METRIC_ENERGY, NO_LABELS, joules);
    } else {
        report_level(report, METRIC_RAIL_POWER, LABELS(rail->name), watts);
        report_increase(report, METRIC_RAIL_ENERGY, LABELS(rail->name), joules);
    }
    return 0;
}

static int open_gpu_rail(void *state, const struct environment *env, struct report *report)
{
    const char *wanted = env->settings->sensors_gpu_rail;
    struct meter *meter = state;
    struct rail rails[MAX_RAILS];
    int count = env->gpu->index == 0 ? find_rails(env, rails) : 0;

    if (count < 0)
        return report_errno(report, count, "listing the power sensors");
    for (int i = 0; i < count; i++) {
        if (rails[i].is_gpu) {
            meter->rail = rails[i];
            return open_meter(meter, env->kernel, report);
        }
    }
    if (wanted[0] && env->gpu->index == 0)
        report_problem(report, PROBLEM_UNKNOWN_RAIL,
                       "\"%s\" is not the rail label of any mali_rail_power_watts", wanted);
    else
        report_problem(report, PROBLEM_NO_POWER, "no rail is known to feed only %s",
                       env->gpu->device);
    return -ENOENT;
}

const struct collector gpu_power_collector = {
    .id = COLLECTOR_SENSORS,
    .drivers = GPU_ANY_DRIVER,
    .min_period_ns = GPU_PERIOD,
    .may_block = true,
    .state_size = sizeof(struct meter),
    .open = open_gpu_rail,
    .sample = sample_meter,
    .close = close_meter,
};

static int open_other_rail(void *state, const struct environment *env, struct report *report)
{
    struct meter *meter = state;

    /* The entry may have passed to another chip since it was listed. */
    if (!describe_rail(env, env->instance, &meter->rail) || meter->rail.is_gpu)
        return report_errno(report, -ENODEV, "power sensor %s", env->instance);
    return open_meter(meter, env->kernel, report);
}

static const struct collector rail_collector = {
    .id = COLLECTOR_SENSORS,
    .min_period_ns = RAIL_PERIOD,
    .may_block = true,
    .state_size = sizeof(struct meter),
    .open = open_other_rail,
    .sample = sample_meter,
    .close = close_meter,
};

static int list_rails(void *state, const struct environment *env, struct report *report)
{
    struct rail rails[MAX_RAILS];
    int count = find_rails(env, rails), others = 0;

    (void)state;
    if (count < 0)
        return report_errno(report, count, "listing the power sensors");
    for (int i = 0; i < count; i++)
        if (!rails[i].is_gpu && ++others <= MAX_OTHER_RAILS)
            report_instance(report, &rail_collector, rails[i].entry);
    if (others > MAX_OTHER_RAILS)
        report_problem(report, PROBLEM_SERIES_LIMIT, "only the first %d power rails",
                       MAX_OTHER_RAILS);
    return 0;
}

const struct collector rails_collector = {
    .id = COLLECTOR_SENSORS,
    .min_period_ns = 60 * SECOND,
    .sample = list_rails,
};
