#include "tests/unit/support/rig.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/log.h"
#include "common/text.h"
#include "tests/unit/support/rig_files.h"

extern const struct collector gpu_collector;

static ssize_t answer(struct rig *rig, struct kernel_call *call)
{
    switch (call->operation) {
    case KERNEL_RELEASE:
        return rig_answer(call, "6.12.0", strlen("6.12.0"));
    case KERNEL_SUSPENDED:
        return rig_answer(call, &rig->suspended_ns, sizeof(rig->suspended_ns));
    case KERNEL_CLOSE:
    case KERNEL_ADOPT:
        return 0;
    case KERNEL_IOCTL:
    case KERNEL_DRM_VERSION:
        return -ENOTTY;
    default:
        return rig_files_call(rig, call);
    }
}

static ssize_t rig_call(struct kernel *kernel, struct kernel_call *call)
{
    struct rig *rig = (struct rig *)kernel;
    enum kernel_operation operation = call->operation;
    ssize_t result = rig->hook ? rig->hook(rig, call) : RIG_NOT_HANDLED;

    if (result == RIG_NOT_HANDLED)
        result = answer(rig, call);
    if (operation == KERNEL_OPEN || operation == KERNEL_OPEN_PERF || operation == KERNEL_ADOPT)
        rig->open_sources += result >= 0;
    rig->open_sources -= operation == KERNEL_CLOSE;
    return result;
}

static int64_t rig_now(struct kernel *kernel)
{
    return ((struct rig *)kernel)->now_ns;
}

static void keep_kernel(struct kernel *kernel)
{
    (void)kernel;
}

static void keep_snapshots(void *context, const struct snapshot *metrics,
                           const struct snapshot *private_rows)
{
    struct rig *rig = context;

    snapshot_copy(rig->metrics, metrics);
    snapshot_copy(rig->private_rows, private_rows);
}

struct rig *rig_new(void)
{
    struct rig *rig = calloc(1, sizeof(*rig));

    assert_non_null(rig);
    rig->kernel = (struct kernel){.call = rig_call, .now = rig_now, .free = keep_kernel};
    settings_set_defaults(&rig->settings);
    rig->env = (struct environment){.kernel = &rig->kernel, .settings = &rig->settings};
    rig->now_ns = 1000 * SECOND;
    rig->metrics = calloc(1, sizeof(*rig->metrics));
    rig->private_rows = calloc(1, sizeof(*rig->private_rows));
    log_configure(getenv("RIG_LOG") ? LOG_LEVEL_DEBUG : LOG_LEVEL_ERROR, false);
    return rig;
}

void rig_free(struct rig *rig)
{
    monitor_free(rig->monitor);
    int open_sources = rig->open_sources;
    rig_remove(rig, "");
    free(rig->metrics);
    free(rig->private_rows);
    free(rig);
    assert_int_equal(open_sources, 0);
}

void rig_add_drm_gpu(struct rig *rig, const char *driver)
{
    char path[KERNEL_PATH_SIZE] = "/sys/bus/platform/drivers/";

    strncat(path, driver, 64);
    rig_link(rig, RIG_GPU_PATH "/driver", path);
    rig_link(rig, "/sys/class/drm/renderD128", RIG_GPU_PATH "/drm/renderD128");
    rig_link(rig, RIG_GPU_PATH "/drm/renderD128/device", RIG_GPU_PATH);
    rig_write(rig, RIG_GPU_PATH "/driver/bind", "%s", "");
    rig_write(rig, RIG_GPU_PATH "/drm/renderD128/dev", "226:128\n");
    rig_write(rig, "/dev/dri/renderD128", "%s", "");
}

void rig_add_process(struct rig *rig, int pid, const char *name)
{
    char path[32];

    text_format(path, sizeof(path), "/proc/%d/stat", pid);
    rig_write(rig, path, "%d (%s) S 1 1 1 0 -1 0 0 0 0 0 5 5 0 0 20 0 1 0 77 0 0\n", pid, name);
    text_format(path, sizeof(path), "/proc/%d/status", pid);
    rig_write(rig, path, "Tgid:\t%d\n", pid);
}

void rig_start(struct rig *rig, const struct collector *first, ...)
{
    size_t count = 0;
    va_list arguments;

    rig->collectors[count++] = &gpu_collector;
    va_start(arguments, first);
    for (; first; first = va_arg(arguments, const struct collector *))
        rig->collectors[count++] = first;
    va_end(arguments);
    assert_true(count < COUNT_OF(rig->collectors));

    struct monitor_plan plan = {rig->env, rig->collectors, keep_snapshots, rig, rig->stepwise};
    assert_int_equal(monitor_new(&plan, &rig->monitor), 0);
    rig->next_pass_ns = monitor_step(rig->monitor);
}

void rig_run(struct rig *rig, int64_t ns)
{
    int64_t end_ns = rig->now_ns + ns;

    while (rig->next_pass_ns <= end_ns) {
        rig->now_ns = GREATER(rig->now_ns, rig->next_pass_ns);
        rig->next_pass_ns = monitor_step(rig->monitor);
    }
    rig->now_ns = GREATER(rig->now_ns, end_ns);
}

static const double *find(const struct rig *rig, enum metric metric, const char *const *labels)
{
    bool is_private = metric_table[metric].flags & METRIC_PRIVATE;

    return snapshot_find(is_private ? rig->private_rows : rig->metrics, metric, labels);
}

bool rig_has(const struct rig *rig, enum metric metric, const char *const *labels)
{
    return find(rig, metric, labels) != NULL;
}

double rig_value(const struct rig *rig, enum metric metric, const char *const *labels)
{
    const double *value = find(rig, metric, labels);

    if (!value)
        fail_msg("%s is absent", metric_table[metric].name);
    return value ? *value : NAN;
}

bool rig_has_problem(const struct rig *rig, enum collector_id collector, enum problem problem)
{
    return rig_has(rig, METRIC_COLLECTOR_PROBLEM,
                   LABELS(collector_table[collector].name, problem_table[problem].reason));
}

void check_near(double actual, double expected, double tolerance, const char *file, int line)
{
    if (!(fabs(actual - expected) <= tolerance))
        fail_msg("%s:%d: %.12g is not within %g of %.12g", file, line, actual, tolerance, expected);
}
