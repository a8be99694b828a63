/* The hardware counter collector: takes and gives up a back end's session, and reports it. */
#include <errno.h>
#include <inttypes.h>

#include "collectors/devfreq/runtime_pm.h"
#include "collectors/hwcnt/backend.h"
#include "collectors/hwcnt/signals.h"

#define PANIC_ON_WARN "/proc/sys/kernel/panic_on_warn"

/* After a session the GPU stays up for the driver's delay, which is no sign of work. */
#define OWN_WAKE (100 * MILLISECOND)

static const struct hwcnt_backend *const backends[] = {
    &panfrost_counters,
    &kbase_counters,
};

struct hwcnt {
    const struct hwcnt_backend *backend;
    const struct gpu_model *model;
    struct hwcnt_signals *signals;
    struct hwcnt_sums sums;

    struct hwcnt_session session;
    bool holding;
    bool just_opened;
    bool lets_sleep; /* the hold policy applies */
    struct hold hold;
    struct runtime_pm pm;
    int64_t released_ns, watched_ns;

    /* When the latest stretch of each kind leaves the sampling window. */
    int64_t seen_until_ns;   /* work that was counted */
    int64_t missed_until_ns; /* work, or what may have been work, that was not */
    int64_t idle_until_ns;
    int64_t saturated_until_ns;
};

static bool may_choose_to_hold(const struct environment *env)
{
    return env->service && !env->replay && !env->settings->once &&
           env->settings->hwcnt_hold == HOLD_AUTO;
}

static bool is_lent(const struct hwcnt *hwcnt, const struct environment *env)
{
    return hwcnt->backend->exclusive && env->service && atomic_load(&env->service->counters_lent);
}

static int report_lent(struct report *report)
{
    report_problem(report, PROBLEM_LENT, "a command is counting");
    return -EBUSY;
}

static bool risks_panic(const struct hwcnt *hwcnt, const struct environment *env)
{
    int64_t panic_on_warn = 0;

    return hwcnt->backend->warns_after_reset && may_choose_to_hold(env) &&
           kernel_read_number(env->kernel, &panic_on_warn, PANIC_ON_WARN) >= 0 && panic_on_warn;
}

static int take(struct hwcnt *hwcnt, const struct environment *env, struct report *report)
{
    if (risks_panic(hwcnt, env)) {
        report_problem(report, PROBLEM_PANIC_ON_WARN, PANIC_ON_WARN " is set");
        return -ECANCELED;
    }
    hwcnt->session = (struct hwcnt_session){0};
    hwcnt->holding = true;
    return hwcnt->backend->open(&hwcnt->session, env, hwcnt->model, report);
}

static void release(struct hwcnt *hwcnt, const struct environment *env)
{
    struct power_span baseline;

    hwcnt->backend->close(&hwcnt->session);
    hwcnt->holding = false;
    hwcnt->released_ns = hwcnt->watched_ns = kernel_now(env->kernel);
    (void)runtime_pm_read(&hwcnt->pm, &baseline);
}

/* Discovery leaves the id 0 if the driver would not tell it, mostly for want of permission. */
static int report_unidentified(const struct environment *env, struct report *report)
{
    struct source *node = NULL;
    int error = source_open(env->kernel, &node, SOURCE_DEVICE, "%s", env->gpu->node);

    source_close(&node);
    return report_errno(report, error < 0 ? error : -EIO, "identifying %s", env->gpu->node);
}

static int find_backend_and_model(struct hwcnt *hwcnt, const struct environment *env,
                                  struct report *report)
{
    const struct gpu *gpu = env->gpu;

    for (size_t i = 0; i < COUNT_OF(backends); i++)
        if (backends[i]->drivers & gpu->driver)
            hwcnt->backend = backends[i];
    if (!hwcnt->backend) {
        report_problem(report, PROBLEM_UNSUPPORTED, "%s has no counter interface",
                       gpu->driver_name);
        return -EOPNOTSUPP;
    }
    if (gpu->identity.id == 0)
        return report_unidentified(env, report);
    hwcnt->model = gpu_model_find(gpu->identity.id);
    if (!hwcnt->model) {
        report_problem(report, PROBLEM_UNKNOWN_GPU, "GPU_ID is 0x%08" PRIx64, gpu->identity.id);
        return -EOPNOTSUPP;
    }
    return 0;
}

/* One session is always tried, so that what stands in its way is named before there is work. */
static int hwcnt_open(void *state, const struct environment *env, struct report *report)
{
    struct hwcnt *hwcnt = state;
    int error = find_backend_and_model(hwcnt, env, report);

    if (error == 0)
        error = is_lent(hwcnt, env) ? report_lent(report) : take(hwcnt, env, report);
    if (error < 0)
        return error;
    hwcnt->signals =
        hwcnt_signals_new(hwcnt->model, hwcnt->session.shape, env->settings->hwcnt_raw, report);
    if (!hwcnt->signals)
        return -ENOMEM;

    hwcnt->just_opened = true;
    hwcnt->lets_sleep = hwcnt->session.keeps_powered && may_choose_to_hold(env);
    if (hwcnt->lets_sleep) {
        /* The policy also does without runtime PM. */
        (void)runtime_pm_open(&hwcnt->pm, env->kernel, env->gpu->path);
        release(hwcnt, env);
    }
    return 0;
}

/* Series that stood still while the GPU worked unseen would read as an idle GPU. */
static void report_unobserved(const struct hwcnt *hwcnt, int64_t now_ns, int64_t asleep_ns,
                              struct report *report)
{
    report_observed(report, now_ns, now_ns);
    if (now_ns < hwcnt->seen_until_ns ||
        (now_ns < hwcnt->idle_until_ns && now_ns >= hwcnt->missed_until_ns))
        hwcnt_signals_report_nothing(hwcnt->signals, to_seconds(asleep_ns), report);
}

/* Half an interval short of the window, so that the jitter of a tick never decides. */
static int64_t leaves_window(const struct environment *env, int64_t time_ns)
{
    const struct settings *settings = env->settings;

    return time_ns + GREATER(settings->sampling_window, settings->sampling_interval) -
           settings->sampling_interval / 2;
}

static void report_sample(struct hwcnt *hwcnt, const struct environment *env,
                          struct busy_span *span, int error, struct report *report)
{
    double seconds = to_seconds(span->to_ns - span->from_ns);
    bool whole = error == 0 && hwcnt_signals_decode(hwcnt->signals, &hwcnt->sums, seconds);

    if (error == 0 && hwcnt_signals_cycles(hwcnt->signals, span))
        report_busy(report, BUSY_CYCLES, span);
    if (whole) {
        if (span->busy[ENGINE_ANY] > 0)
            hwcnt->seen_until_ns = leaves_window(env, span->to_ns);
        else
            hwcnt->idle_until_ns = leaves_window(env, span->to_ns);
        report_observed(report, span->from_ns, span->to_ns);
        hwcnt_signals_report(hwcnt->signals, report);
        return;
    }
    if (error != -ENODATA)
        hwcnt->saturated_until_ns = leaves_window(env, span->to_ns);
    hwcnt->missed_until_ns = leaves_window(env, span->to_ns);
    report_unobserved(hwcnt, span->to_ns, 0, report);
}

static int count(struct hwcnt *hwcnt, const struct environment *env, struct report *report)
{
    struct busy_span span = {.from_ns = hwcnt->session.counted_ns};
    struct hold_work work = {0};

    hwcnt_sums_clear(&hwcnt->sums);
    int error = hwcnt->backend->read(&hwcnt->session, env, &hwcnt->sums, report);
    if (error < 0 && error != -EOVERFLOW && error != -ENODATA)
        return error;
    span.to_ns = hwcnt->session.counted_ns;
    report_sample(hwcnt, env, &span, error, report);

    /* Work that could not be counted passes for none: when in doubt, let the GPU sleep. */
    if (error < 0 || !hwcnt_signals_work(hwcnt->signals, &work))
        work = (struct hold_work){0};
    if (is_lent(hwcnt, env)) {
        hwcnt->hold = (struct hold){0};
        release(hwcnt, env);
    } else if (hwcnt->lets_sleep &&
               hold_should_release(&hwcnt->hold, to_seconds(span.to_ns - span.from_ns), work)) {
        release(hwcnt, env);
    }
    return 0;
}

static bool should_take(struct hwcnt *hwcnt, const struct power_span *power, int64_t elapsed_ns)
{
    int64_t span_ns = power->to_ns - power->from_ns;

    if (!hwcnt->lets_sleep)
        return true;
    if (power->state == POWER_UNKNOWN)
        return hold_should_take_unseen(&hwcnt->hold, to_seconds(elapsed_ns));
    return power->measured &&
           hold_should_take(&hwcnt->hold, to_seconds(span_ns),
                            to_seconds(span_ns - power->powered_ns)) &&
           power->state == POWER_ON;
}

static int watch(struct hwcnt *hwcnt, const struct environment *env, struct report *report)
{
    struct power_span power;

    (void)runtime_pm_read(&hwcnt->pm, &power);
    int64_t now_ns = kernel_now(env->kernel);
    int64_t elapsed_ns = now_ns - hwcnt->watched_ns;
    int64_t own_wake_ns = GREATER(hwcnt->released_ns + OWN_WAKE - hwcnt->watched_ns, 0);

    hwcnt->watched_ns = now_ns;
    if (power.off_throughout)
        hwcnt->idle_until_ns = leaves_window(env, now_ns);
    else if (!power.measured || power.powered_ns > own_wake_ns)
        hwcnt->missed_until_ns = leaves_window(env, now_ns);
    report_unobserved(hwcnt, now_ns, power.off_throughout ? power.to_ns - power.from_ns : 0,
                      report);

    if (is_lent(hwcnt, env) || !should_take(hwcnt, &power, elapsed_ns))
        return 0;
    return take(hwcnt, env, report);
}

/* A session has only just begun or ended: there is nothing to read, and totals start at zero. */
static int report_baseline(struct hwcnt *hwcnt, const struct environment *env,
                           struct report *report)
{
    int64_t now_ns = kernel_now(env->kernel);

    hwcnt->just_opened = false;
    report_observed(report, now_ns, now_ns);
    if (hwcnt->holding)
        hwcnt_signals_report_nothing(hwcnt->signals, 0, report);
    return 0;
}

static int hwcnt_sample(void *state, const struct environment *env, struct report *report)
{
    struct hwcnt *hwcnt = state;
    int error = hwcnt->just_opened ? report_baseline(hwcnt, env, report)
                : hwcnt->holding   ? count(hwcnt, env, report)
                                   : watch(hwcnt, env, report);

    if (error < 0)
        return error;
    if (is_lent(hwcnt, env))
        (void)report_lent(report);
    if (kernel_now(env->kernel) < hwcnt->saturated_until_ns)
        report_problem(report, PROBLEM_SATURATED, "a 32-bit counter filled up between two reads");
    if (hwcnt->holding && hwcnt->session.max_period_ns > 0)
        report_sample_within(report, hwcnt->session.max_period_ns);
    if (!hwcnt->holding && hold_is_rechecking(&hwcnt->hold))
        report_sample_within(report, SECOND);
    return 0;
}

static void hwcnt_close(void *state, const struct environment *env)
{
    struct hwcnt *hwcnt = state;

    (void)env;
    if (hwcnt->holding)
        hwcnt->backend->close(&hwcnt->session);
    runtime_pm_close(&hwcnt->pm);
    hwcnt_signals_free(hwcnt->signals);
}

/* Utgard's counters are of another kind, and have their own row. */
const struct collector hwcnt_collector = {
    .id = COLLECTOR_HWCNT,
    .drivers = GPU_PANFROST | GPU_PANTHOR | GPU_TYR | GPU_LIMA | GPU_KBASE,
    .state_size = sizeof(struct hwcnt),
    .open = hwcnt_open,
    .sample = hwcnt_sample,
    .close = hwcnt_close,
};
