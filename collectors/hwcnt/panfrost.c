/* Hardware counters from the mainline panfrost driver. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "collectors/hwcnt/backend.h"
#include "common/text.h"

#define GATE "/sys/module/panfrost/parameters/unstable_ioctls"
#define TAINTS "/proc/sys/kernel/tainted"
#define TAINT_USER 64
#define UNBIND "/sys/bus/platform/drivers/panfrost/unbind"

/* The two clocks that give the suspended time are not read at the same instant. */
#define SHORTEST_SUSPEND (100 * MILLISECOND)

struct perfcnt_enable {
    uint32_t enable, counter_set;
};

struct perfcnt_dump {
    uint64_t buffer;
};

#define PERFCNT_ENABLE _IOW('d', 0x46, struct perfcnt_enable)
#define PERFCNT_DUMP _IOW('d', 0x47, struct perfcnt_dump)

enum {
    BLOCK_WORDS = HWCNT_SHORT_BLOCK_WORDS,
    /* The ioctl takes no length, so this is well above the largest dump, of 82 blocks. */
    BUFFER_WORDS = 256 * BLOCK_WORDS,
};

struct panfrost {
    struct source *node;
    struct source *node_number; /* in sysfs, for as long as the driver is bound */
    struct source *unbind_barrier;
    struct hwcnt_dump_map map;
    int64_t suspended_ns;
    unsigned latest;
    uint32_t dumps[2][BUFFER_WORDS];
};

/* Of several core groups the driver powers only the first, which ends where the next L2 begins. */
static uint64_t powered_cores(const struct gpu_identity *identity)
{
    uint64_t later_groups = identity->l2_present & (identity->l2_present - 1);

    return identity->shader_present & (later_groups - 1) & ~later_groups;
}

static int map_dump(struct hwcnt_dump_map *map, const struct gpu_identity *identity,
                    const struct gpu_model *model)
{
    uint64_t cores[64] = {powered_cores(identity)};

    if (gpu_model_dumps_by_group(model))
        return hwcnt_map_by_group(map, cores, (unsigned)__builtin_popcountll(identity->l2_present));
    return hwcnt_map_by_type(map, identity->l2_slices, cores[0]);
}

static int report_gate_off(struct report *report)
{
    report_problem(report, PROBLEM_GATE_OFF, GATE " is off");
    return -ENOSYS;
}

static int report_reset(struct report *report, const char *sign)
{
    report_problem(report, PROBLEM_COUNTERS_RESET, "%s", sign);
    return -ESTALE;
}

/*
 * Looking spares the GPU the wake-up that closing its node always causes. Only root may read the
 * gate, but anyone can see that the kernel lacks the taint which opening it leaves.
 */
static bool gate_is_seen_off(struct kernel *kernel)
{
    char text[8];
    int64_t taints;
    ssize_t length = kernel_read_line(kernel, text, sizeof text, GATE);

    if (length == -EACCES)
        return kernel_read_number(kernel, &taints, TAINTS) >= 0 && !(taints & TAINT_USER);
    return length > 0 && strcmp(text, "N") == 0;
}

/*
 * An unbound driver has freed its device and unmapped the registers, but still serves open files:
 * a dump or a close in a session is then an oops. It removes the node from sysfs first.
 */
static bool is_unbound(const struct panfrost *panfrost)
{
    char text[32];

    return panfrost->node_number &&
           source_read(panfrost->node_number, text, sizeof text) == -ENODEV;
}

/* With the privilege for it, an unbind waits for our next read, which ends the session first. */
static bool unbind_is_waiting(const struct panfrost *panfrost)
{
    return panfrost->unbind_barrier && source_poll(panfrost->unbind_barrier, 0) > 0;
}

static void watch_for_unbind(struct panfrost *panfrost, const struct environment *env)
{
    if (env->replay)
        return;
    /* A second GPU's barrier would look like an unbind to the first. */
    if (env->gpu->index == 0)
        (void)source_open(env->kernel, &panfrost->unbind_barrier, SOURCE_BARRIER, UNBIND);
    (void)source_open(env->kernel, &panfrost->node_number, SOURCE_ATTRIBUTE, "%s/drm/%s/dev",
                      env->gpu->path, text_basename(env->gpu->node));
}

static int enable(struct source *node, const struct gpu *gpu, struct report *report)
{
    struct perfcnt_enable argument = {.enable = 1};
    int error = source_ioctl(node, &(struct ioctl_request){.name = "PERFCNT_ENABLE",
                                                           .number = PERFCNT_ENABLE,
                                                           .argument = &argument,
                                                           .argument_size = sizeof argument});

    if (error == -ENOSYS)
        return report_gate_off(report);
    if (error == -EBUSY) {
        report_problem(report, PROBLEM_IN_USE, "another program counts on %s", gpu->node);
        return error;
    }
    return error < 0 ? report_errno(report, error, "PERFCNT_ENABLE on %s", gpu->node) : 0;
}

/* Not calloc(): the pages that no dump reaches stay untouched, and so cost no memory. */
static struct panfrost *panfrost_new(void)
{
    struct panfrost *panfrost = malloc(sizeof *panfrost);

    if (panfrost)
        memset(panfrost, 0, offsetof(struct panfrost, dumps));
    return panfrost;
}

static size_t dump_bytes(const struct panfrost *panfrost)
{
    return sizeof(uint32_t) * BLOCK_WORDS * panfrost->map.dump_blocks;
}

static int panfrost_open(struct hwcnt_session *session, const struct environment *env,
                         const struct gpu_model *model, struct report *report)
{
    const struct gpu *gpu = env->gpu;

    if (gate_is_seen_off(env->kernel))
        return report_gate_off(report);

    struct panfrost *panfrost = session->state = panfrost_new();
    if (!panfrost)
        return -ENOMEM;
    if (map_dump(&panfrost->map, &gpu->identity, model) < 0)
        return report_errno(report, -EBADMSG, "the cores and L2 slices of %s", gpu->device);
    memset(panfrost->dumps[panfrost->latest], 0, dump_bytes(panfrost));

    int error = source_open(env->kernel, &panfrost->node, SOURCE_DEVICE, "%s", gpu->node);
    if (error < 0)
        return report_errno(report, error, "%s", gpu->node);
    panfrost->suspended_ns = kernel_suspended_ns(env->kernel);
    error = enable(panfrost->node, gpu, report);
    if (error < 0)
        return error;
    watch_for_unbind(panfrost, env);

    session->shape = (struct hwcnt_shape){
        .cores = hwcnt_map_instances(&panfrost->map, HWCNT_CORE),
        .l2_slices = hwcnt_map_instances(&panfrost->map, HWCNT_MEMORY),
        .bus_bytes = gpu->identity.bus_bytes,
    };
    session->keeps_powered = true;
    session->max_period_ns = HWCNT_NARROW_PERIOD;
    session->counted_ns = source_time(panfrost->node);
    return 0;
}

static int dump(struct panfrost *panfrost, size_t bytes, const struct gpu *gpu,
                struct report *report)
{
    struct perfcnt_dump argument = {0};

    panfrost->latest ^= 1;
    int error = source_ioctl(panfrost->node,
                             &(struct ioctl_request){.name = "PERFCNT_DUMP",
                                                     .number = PERFCNT_DUMP,
                                                     .argument = &argument,
                                                     .argument_size = sizeof argument,
                                                     .buffer = panfrost->dumps[panfrost->latest],
                                                     .buffer_size = sizeof panfrost->dumps[0],
                                                     .answer_size = bytes,
                                                     .is_increment = true});
    if (error == -ENOSYS)
        return report_gate_off(report);
    /* A capture has no dump for a tick that the board missed. */
    if (error == -ENODATA)
        return error;
    if (error == -ETIMEDOUT || error == -EAGAIN)
        return report_reset(report, "the GPU no longer answers a counter dump");
    /* An unbound driver no longer knows us as the owner. */
    if (error == -EINVAL)
        error = -ENODEV;
    return error < 0 ? report_errno(report, error, "PERFCNT_DUMP on %s", gpu->node) : 0;
}

/* After a reset, some GPUs leave the old dump in place. Only empty or full counters do repeat. */
static bool repeats_counts(const struct panfrost *panfrost, size_t bytes)
{
    const uint32_t *words = panfrost->dumps[0];

    if (memcmp(words, panfrost->dumps[1], bytes) != 0)
        return false;
    for (size_t i = 0; i < bytes / sizeof *words; i++)
        if (i % BLOCK_WORDS >= HWCNT_HEADER_WORDS && words[i] != 0 && words[i] != UINT32_MAX)
            return true;
    return false;
}

/* The driver does not tell us of a reset, nor set the counters up again: we have to notice. */
static int panfrost_read(struct hwcnt_session *session, const struct environment *env,
                         struct hwcnt_sums *sums, struct report *report)
{
    struct panfrost *panfrost = session->state;
    size_t bytes = dump_bytes(panfrost);
    int64_t from_ns = session->counted_ns;

    if (unbind_is_waiting(panfrost) || is_unbound(panfrost))
        return report_errno(report, -ENODEV, "%s is being unbound", env->gpu->device);
    if (kernel_suspended_ns(env->kernel) - panfrost->suspended_ns > SHORTEST_SUSPEND)
        return report_reset(report, "the system was suspended");

    int error = dump(panfrost, bytes, env->gpu, report);
    if (error < 0)
        return error;
    session->counted_ns = source_time(panfrost->node);
    (void)hwcnt_sums_add_dump(sums, &panfrost->map, BLOCK_WORDS, panfrost->dumps[panfrost->latest],
                              bytes);
    if (sums->blocks == 0 || repeats_counts(panfrost, bytes))
        return report_reset(report, "the GPU no longer writes its counter dump");
    return session->counted_ns - from_ns > HWCNT_LONGEST_NARROW_SAMPLE ? -EOVERFLOW : 0;
}

/* Closing the node ends the session, even if the gate has been shut since. */
static void panfrost_close(struct hwcnt_session *session)
{
    struct panfrost *panfrost = session->state;

    if (!panfrost)
        return;
    if (is_unbound(panfrost))
        source_abandon(&panfrost->node);
    source_close(&panfrost->node);
    source_close(&panfrost->node_number);
    source_close(&panfrost->unbind_barrier);
    free(panfrost);
}

const struct hwcnt_backend panfrost_counters = {
    .drivers = GPU_PANFROST,
    .exclusive = true,
    .warns_after_reset = true,
    .open = panfrost_open,
    .read = panfrost_read,
    .close = panfrost_close,
};
