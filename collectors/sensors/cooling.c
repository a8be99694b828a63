/* How far, and for how long, the kernel slows a GPU down to cool it. */
#include <errno.h>

#include "collectors/sensors/integral.h"
#include "collectors/sensors/thermal.h"

#define COOLING_PERIOD (100 * MILLISECOND)

struct cooling {
    struct gpu_thermal found;
    struct source *state;
    int64_t deepest; /* negative if unknown */
    struct integral throttled;
};

static int open_cooling(void *state, const struct environment *env, struct report *report)
{
    struct cooling *cooling = state;
    const char *entry = cooling->found.cooling;
    int error = find_gpu_thermal(env, &cooling->found);

    if (error < 0)
        return report_errno(report, error, THERMAL_CLASS);
    if (!entry[0]) {
        report_problem(report, PROBLEM_NO_COOLING,
                       "no cooling device in " THERMAL_CLASS " is that of %s", env->gpu->device);
        return -ENOENT;
    }
    cooling->deepest = -1;
    error = source_open(env->kernel, &cooling->state, SOURCE_ATTRIBUTE,
                        THERMAL_CLASS "/%s/cur_state", entry);
    return error < 0 ? report_errno(report, error, THERMAL_CLASS "/%s/cur_state", entry) : 0;
}

static void sample_deepest(struct cooling *cooling, struct kernel *kernel, struct report *report)
{
    const char *entry = cooling->found.cooling;
    int error = 0;

    if (cooling->deepest < 0)
        error = kernel_read_number(kernel, &cooling->deepest, THERMAL_CLASS "/%s/max_state", entry);
    if (cooling->deepest >= 0)
        report_level(report, METRIC_COOLING_STATE_MAX, NO_LABELS, (double)cooling->deepest);
    else
        (void)report_errno(report, error < 0 ? error : -EBADMSG, THERMAL_CLASS "/%s/max_state",
                           entry);
}

static int sample_cooling(void *state, const struct environment *env, struct report *report)
{
    struct cooling *cooling = state;
    int64_t step = 0;
    int error = source_read_number(cooling->state, &step);

    if (error < 0 || step < 0)
        return report_errno(report, error < 0 ? error : -EBADMSG, THERMAL_CLASS "/%s/cur_state",
                            cooling->found.cooling);
    report_increase(
        report, METRIC_THROTTLED, NO_LABELS,
        integrate(&cooling->throttled, step > 0, source_time(cooling->state), env, COOLING_PERIOD));
    report_level(report, METRIC_COOLING_STATE, NO_LABELS, (double)step);
    sample_deepest(cooling, env->kernel, report);
    return 0;
}

static void close_cooling(void *state, const struct environment *env)
{
    struct cooling *cooling = state;

    (void)env;
    source_close(&cooling->state);
}

const struct collector cooling_collector = {
    .id = COLLECTOR_SENSORS,
    .drivers = GPU_ANY_DRIVER,
    .min_period_ns = COOLING_PERIOD,
    .state_size = sizeof(struct cooling),
    .open = open_cooling,
    .sample = sample_cooling,
    .close = close_cooling,
};
