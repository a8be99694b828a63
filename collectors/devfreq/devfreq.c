/* A GPU's powered time, clock, limits, governor and time at each clock. */
#include <errno.h>
#include <string.h>

#include "collectors/devfreq/devices.h"
#include "collectors/devfreq/residency.h"
#include "collectors/devfreq/vendor.h"
#include "common/text.h"

#define POLICY_PERIOD SECOND
#define SEARCH_PERIOD (60 * SECOND)

/* What users and cooling have asked of the clock. */
struct policy {
    struct attribute min_file, max_file, governor_file;
    int64_t min_hertz, max_hertz;
    char governor[32];
    int64_t next_read_ns;
};

struct devfreq {
    struct runtime_pm pm;
    int64_t open_pm_ns;
    bool pm_failed;
    char folder[KERNEL_PATH_SIZE]; /* empty if the GPU has no devfreq device */
    int64_t next_search_ns;
    struct device_clock clock; /* its files are NULL if there is none */
    double hertz;
    struct policy policy;
    struct residency residency;
    struct vendor_load load;
};

static void find_clock(struct devfreq *devfreq, const struct environment *env)
{
    struct kernel *kernel = env->kernel;
    const char *folder = devfreq->folder;
    const struct clock_files *files = &devfreq_clock_files;

    if (find_devfreq_folder(kernel, env->gpu->path, devfreq->folder)) {
        attribute_init(&devfreq->policy.min_file, kernel, folder, "min_freq");
        attribute_init(&devfreq->policy.max_file, kernel, folder, "max_freq");
        attribute_init(&devfreq->policy.governor_file, kernel, folder, "governor");
        residency_open(&devfreq->residency, kernel, folder);
    } else {
        files = find_vendor_clock(env, &folder);
    }
    if (files)
        device_clock_open(&devfreq->clock, kernel, folder, files);
    if (!devfreq->load.row)
        vendor_load_open(&devfreq->load, env, devfreq->folder);
}

static int read_power(struct devfreq *devfreq, const struct environment *env, int64_t now_ns,
                      struct power_span *power)
{
    int open_error = 0;

    if (!devfreq->pm.status && now_ns >= devfreq->open_pm_ns)
        open_error = runtime_pm_open(&devfreq->pm, env->kernel, env->gpu->path);
    if (open_error == -ENOENT) {
        devfreq->open_pm_ns = now_ns + SEARCH_PERIOD;
        open_error = 0;
    }
    int error = runtime_pm_read(&devfreq->pm, power);
    if (error == -ENODEV)
        runtime_pm_close(&devfreq->pm);
    return open_error < 0 ? open_error : error;
}

static void sample_power(struct devfreq *devfreq, const struct environment *env, int64_t now_ns,
                         struct power_span *power, struct report *report)
{
    int error = read_power(devfreq, env, now_ns, power);

    devfreq->pm_failed = error < 0;
    if (error < 0)
        (void)report_errno(report, error, "%s/power", env->gpu->path);
    else if (power->state == POWER_UNKNOWN)
        report_problem(report, PROBLEM_NO_RUNTIME_PM, "%s/power/runtime_status", env->gpu->path);
    else
        report_increase(report, METRIC_POWERED, NO_LABELS, to_seconds(power->powered_ns));
    if (power->off_throughout)
        report_busy(report, BUSY_SUSPENDED,
                    &(struct busy_span){.from_ns = power->from_ns, .to_ns = power->to_ns});
}

static void read_governor(struct policy *policy)
{
    char text[sizeof(policy->governor)];

    policy->governor[0] = '\0';
    if (!attribute_read(&policy->governor_file, text, sizeof(text)))
        return;
    const char *name = text_trim(text);
    if (name[0] && !name[strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                      "0123456789_-")])
        (void)text_copy(policy->governor, sizeof(policy->governor), name);
    else
        policy->governor_file.error = -EBADMSG;
}

static void report_limit(const struct attribute *file, const char *bound, int64_t hertz,
                         struct report *report)
{
    /* Old kernels say 0 for no limit. */
    if (attribute_check(file, report) && (double)hertz >= LEAST_HERTZ)
        report_level(report, METRIC_FREQUENCY_LIMIT, LABELS(bound), (double)hertz);
}

static void sample_policy(struct policy *policy, int64_t now_ns, struct report *report)
{
    if (take_turn(&policy->next_read_ns, now_ns, POLICY_PERIOD)) {
        (void)attribute_read_number(&policy->min_file, &policy->min_hertz);
        (void)attribute_read_number(&policy->max_file, &policy->max_hertz);
        read_governor(policy);
    }
    report_limit(&policy->min_file, "min", policy->min_hertz, report);
    report_limit(&policy->max_file, "max", policy->max_hertz, report);
    if (attribute_check(&policy->governor_file, report))
        report_level(report, METRIC_GOVERNOR, LABELS(policy->governor), 1);
}

/* Returns the mean clock, or 0. */
static double sample_residency(struct devfreq *devfreq, const struct power_span *power,
                               bool same_clock, struct report *report)
{
    struct residency *residency = &devfreq->residency;

    residency_note_power(residency, power);
    if (!residency_update(residency, &devfreq->clock, power->off_throughout && same_clock, report))
        return 0;
    if (residency->totals.has_transitions)
        report_increase(report, METRIC_TRANSITIONS, NO_LABELS, residency->transitions);
    for (unsigned i = 0; i < residency->totals.count; i++)
        report_increase(report, METRIC_FREQUENCY_SECONDS, LABELS(residency->labels[i]),
                        residency->seconds[i]);
    return residency_mean_hertz(residency);
}

static void sample_clock(struct devfreq *devfreq, const struct power_span *power, int64_t now_ns,
                         struct report *report)
{
    bool may_be_off = power->state == POWER_OFF || devfreq->pm_failed;
    double hertz = device_clock_read(&devfreq->clock, may_be_off, report);
    bool has_top = device_clock_top(&devfreq->clock, now_ns, report) > 0;
    double mean = 0;

    if (devfreq->folder[0]) {
        sample_policy(&devfreq->policy, now_ns, report);
        mean = sample_residency(devfreq, power, hertz == devfreq->hertz, report);
    }
    devfreq->hertz = hertz;
    if (hertz > 0)
        report_level(report, METRIC_FREQUENCY, NO_LABELS, hertz);
    if (has_top)
        report_level(report, METRIC_FREQUENCY_MAX, NO_LABELS, devfreq->clock.top_hertz);
    if (mean > 0 || hertz > 0)
        report_clock(report, mean > 0 ? mean : hertz, has_top ? devfreq->clock.top_hertz : 0);
}

static int sample(void *state, const struct environment *env, struct report *report)
{
    struct devfreq *devfreq = state;
    int64_t now_ns = kernel_now(env->kernel);
    struct power_span power;

    if (!devfreq->clock.files && take_turn(&devfreq->next_search_ns, now_ns, SEARCH_PERIOD))
        find_clock(devfreq, env);
    sample_power(devfreq, env, now_ns, &power, report);
    if (devfreq->clock.files)
        sample_clock(devfreq, &power, now_ns, report);
    else
        report_problem(report, PROBLEM_NO_CLOCK, "%s has no devfreq device", env->gpu->path);
    if (device_clock_is_gone(&devfreq->clock))
        return report_errno(report, -ENODEV, "%s", devfreq->clock.clock.folder);

    /* Without runtime PM a GPU counts as powered, but not when that merely could not be read. */
    if (devfreq->pm_failed)
        devfreq->load.sampled_ns = 0;
    vendor_load_sample(&devfreq->load, &power, strstr(devfreq->policy.governor, "ondemand"), now_ns,
                       report);
    bool has_nothing = !devfreq->clock.files && !devfreq->load.row && !devfreq->pm.status;
    return has_nothing ? -ENOENT : 0;
}

static void close_devfreq(void *state, const struct environment *env)
{
    struct devfreq *devfreq = state;

    (void)env;
    runtime_pm_close(&devfreq->pm);
    device_clock_close(&devfreq->clock);
    attribute_close(&devfreq->policy.min_file);
    attribute_close(&devfreq->policy.max_file);
    attribute_close(&devfreq->policy.governor_file);
    residency_close(&devfreq->residency);
    vendor_load_close(&devfreq->load);
}

const struct collector devfreq_collector = {
    .id = COLLECTOR_DEVFREQ,
    .drivers = GPU_ANY_DRIVER,
    .state_size = sizeof(struct devfreq),
    .sample = sample,
    .close = close_devfreq,
};
