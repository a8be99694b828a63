/* Keeps the list of GPUs current, which is what starts and stops the other collectors. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "collectors/collector.h"
#include "collectors/gpu/drivers.h"
#include "common/text.h"

/* A GPU that goes is noticed at once. These are for one that comes. */
#define SEARCH_PERIOD (3 * SECOND)
#define RESCAN_PERIOD (30 * SECOND)

struct binding {
    struct source *file;
    int identify_error;
    int64_t identify_again_ns, identify_pause_ns;
    char id[20], cores[12];
};

struct discovery {
    int64_t scan_again_ns;
    unsigned count, generations;
    struct gpu gpus[MAX_GPUS];
    struct binding bindings[MAX_GPUS];
};

static void forget(struct discovery *discovery, unsigned index)
{
    source_close(&discovery->bindings[index].file);
    discovery->gpus[index].node[0] = '\0';
}

static void check_bindings(struct discovery *discovery)
{
    for (unsigned i = 0; i < discovery->count; i++) {
        struct source *file = discovery->bindings[i].file;
        char text[32];

        if (file && source_read(file, text, sizeof(text)) == -ENODEV) {
            forget(discovery, i);
            discovery->scan_again_ns = 0;
        }
    }
}

/* Closing a panfrost node wakes the GPU, so one that is already known is not asked again. */
static bool take_known(struct discovery *discovery, struct gpu *gpu, struct binding *binding)
{
    for (unsigned i = 0; i < discovery->count; i++) {
        const struct gpu *known = &discovery->gpus[i];

        if (known->driver == gpu->driver && strcmp(known->node, gpu->node) == 0 &&
            strcmp(known->path, gpu->path) == 0) {
            *gpu = *known;
            *binding = discovery->bindings[i];
            discovery->bindings[i].file = NULL;
            return true;
        }
    }
    return false;
}

static int scan(struct discovery *discovery, const struct environment *env, int64_t now_ns)
{
    struct gpu found[MAX_GPUS];
    struct binding bindings[MAX_GPUS];
    int count = find_gpus(env->kernel, env->settings->gpu_drivers == DRIVERS_ALL, found);

    if (count < 0)
        return count;
    for (int i = 0; i < count; i++) {
        if (!take_known(discovery, &found[i], &bindings[i])) {
            found[i].generation = ++discovery->generations;
            bindings[i] = (struct binding){.identify_error = -EAGAIN, .identify_pause_ns = SECOND};
        }
        if (!bindings[i].file)
            (void)open_gpu_binding(env->kernel, &found[i], &bindings[i].file);
        found[i].index = (unsigned)i;
        found[i].gpu_count = (unsigned)count;
    }
    bool lost_one = (unsigned)count < discovery->count;
    for (unsigned i = 0; i < discovery->count; i++)
        forget(discovery, i);
    discovery->count = (unsigned)count;
    memcpy(discovery->gpus, found, discovery->count * sizeof(*found));
    memcpy(discovery->bindings, bindings, discovery->count * sizeof(*bindings));
    discovery->scan_again_ns = now_ns + (count && !lost_one ? RESCAN_PERIOD : SEARCH_PERIOD);
    return 0;
}

/* The node may not be there yet, or udev may not yet have given it its group. */
static void identify(struct kernel *kernel, struct gpu *gpu, struct binding *binding,
                     int64_t now_ns)
{
    if (!binding->identify_error || now_ns < binding->identify_again_ns)
        return;
    binding->identify_error = identify_gpu(kernel, gpu);
    (void)text_format(binding->id, sizeof(binding->id), "%" PRIx64, gpu->identity.id);
    if (gpu->identity.cores)
        (void)text_format(binding->cores, sizeof(binding->cores), "%u", gpu->identity.cores);
    binding->identify_again_ns = now_ns + binding->identify_pause_ns;
    binding->identify_pause_ns = LESSER(2 * binding->identify_pause_ns, 2 * RESCAN_PERIOD);
}

static void report_identity(struct report *report, const struct gpu *gpu,
                            const struct binding *binding, bool replay)
{
    const struct gpu_identity *identity = &gpu->identity;

    report_select_gpu(report, gpu->index);
    report_level(report, METRIC_GPU_DETAIL, LABELS(binding->id, binding->cores), 1);
    report_level(report, METRIC_GPU_INFO,
                 LABELS(identity->model, identity->architecture, gpu->driver_name,
                        identity->driver_version, gpu->device, replay ? "true" : ""),
                 1);
}

static int sample(void *state, const struct environment *env, struct report *report)
{
    struct discovery *discovery = state;
    int64_t now_ns = kernel_now(env->kernel);

    check_bindings(discovery);
    if (now_ns >= discovery->scan_again_ns) {
        int result = scan(discovery, env, now_ns);

        /* The GPUs that we know stay, or every collector would stop for one failed listing. */
        if (result < 0 && discovery->count == 0)
            return report_errno(report, result, "cannot list /sys/class");
        if (result < 0)
            (void)report_errno(report, result, "cannot list /sys/class");
    }
    report_level(report, METRIC_GPUS, NO_LABELS, discovery->count);
    if (discovery->count == 0)
        report_problem(report, PROBLEM_NO_GPU, "no Mali driver has a device in /sys/class");
    for (unsigned i = 0; i < discovery->count; i++) {
        struct gpu *gpu = &discovery->gpus[i];
        struct binding *binding = &discovery->bindings[i];

        identify(env->kernel, gpu, binding, now_ns);
        if (binding->identify_error)
            (void)report_errno(report, binding->identify_error, "cannot identify %s", gpu->node);
        report_identity(report, gpu, binding, env->replay);
    }
    report_gpus(report, discovery->gpus, discovery->count);
    return 0;
}

static void close_discovery(void *state, const struct environment *env)
{
    struct discovery *discovery = state;

    (void)env;
    for (unsigned i = 0; i < discovery->count; i++)
        forget(discovery, i);
}

extern const struct collector gpu_collector;
const struct collector gpu_collector = {
    .id = COLLECTOR_GPU,
    .min_period_ns = 100 * MILLISECOND,
    .state_size = sizeof(struct discovery),
    .sample = sample,
    .close = close_discovery,
};
