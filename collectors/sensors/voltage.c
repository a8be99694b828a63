/* The voltage that a GPU's regulator is set to. */
#include <errno.h>
#include <string.h>

#include "collectors/sensors/thermal.h"
#include "common/text.h"

#define REGULATOR_CLASS "/sys/class/regulator"
#define MAX_MICROVOLTS 5000000

struct voltage {
    char entry[32];
    struct source *microvolts;
};

static bool supplies_gpu(const struct environment *env, const char *entry)
{
    char path[KERNEL_PATH_SIZE];

    return kernel_resolve(env->kernel, path, sizeof(path), REGULATOR_CLASS "/%s/%s-mali", entry,
                          env->gpu->device) >= 0;
}

static bool is_named_for_gpu(const struct environment *env, const char *entry)
{
    static const char *const names[] = {"vdd_g3d", "vdd_gpu", "vdd_gpu_s0"};
    char name[64];

    if (!is_only_gpu(env->gpu) ||
        kernel_read_line(env->kernel, name, sizeof(name), REGULATOR_CLASS "/%s/name", entry) < 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

static int open_first(struct voltage *voltage, const struct environment *env,
                      bool (*matches)(const struct environment *env, const char *entry))
{
    char names[4096];
    ssize_t length = kernel_list(env->kernel, names, sizeof(names), REGULATOR_CLASS);

    FOR_EACH_NAME (entry, names, length) {
        if (!matches(env, entry))
            continue;
        (void)text_copy(voltage->entry, sizeof(voltage->entry), entry);
        return source_open(env->kernel, &voltage->microvolts, SOURCE_ATTRIBUTE,
                           REGULATOR_CLASS "/%s/microvolts", entry);
    }
    return length < 0 ? (int)length : -ENOENT;
}

static int open_voltage(void *state, const struct environment *env, struct report *report)
{
    struct voltage *voltage = state;
    int error = open_first(voltage, env, supplies_gpu);

    /* The dummy regulator, which stands in for a missing one, has no voltage. */
    if (error == -ENOENT)
        error = open_first(voltage, env, is_named_for_gpu);
    if (error == -ENOENT)
        report_problem(report, PROBLEM_NO_VOLTAGE,
                       "no regulator in " REGULATOR_CLASS " tells that of %s", env->gpu->device);
    else if (error < 0)
        (void)report_errno(report, error, REGULATOR_CLASS "/%s", voltage->entry);
    return error;
}

static int sample_voltage(void *state, const struct environment *env, struct report *report)
{
    struct voltage *voltage = state;
    int64_t microvolts = 0;
    int error = source_read_number(voltage->microvolts, &microvolts);

    (void)env;
    /* Older kernels print a negative errno as if it were the voltage. */
    if (error < 0 || microvolts <= 0 || microvolts > MAX_MICROVOLTS)
        return report_errno(report, error < 0 ? error : -EBADMSG, REGULATOR_CLASS "/%s/microvolts",
                            voltage->entry);
    report_level(report, METRIC_VOLTAGE, NO_LABELS, (double)microvolts / 1e6);
    return 0;
}

static void close_voltage(void *state, const struct environment *env)
{
    struct voltage *voltage = state;

    (void)env;
    source_close(&voltage->microvolts);
}

/* A read can be an I2C transfer, under the lock that the GPU's clock changes need. */
const struct collector voltage_collector = {
    .id = COLLECTOR_SENSORS,
    .drivers = GPU_ANY_DRIVER,
    .min_period_ns = 5 * SECOND,
    .may_block = true,
    .state_size = sizeof(struct voltage),
    .open = open_voltage,
    .sample = sample_voltage,
    .close = close_voltage,
};
