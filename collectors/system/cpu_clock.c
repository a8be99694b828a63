/* Each CPU's kind and clock. The CPUs of a cluster share a cpufreq policy, which is read once. */
#include <errno.h>
#include <string.h>

#include "collectors/collector.h"
#include "collectors/system/cores.h"
#include "common/text.h"

/* How often to look for a cpufreq driver that was loaded after us. */
#define SEARCH_PERIOD_NS (60 * SECOND)

struct policy {
    struct source *frequency;
    uint64_t cpus;
};

struct cpu_clock {
    struct source *online;
    uint64_t named;    /* the CPUs that have been looked up in /proc/cpuinfo */
    uint64_t searched; /* those whose policy has been looked for lately */
    int64_t search_again_ns;
    uint64_t governed;                /* those that have a policy */
    struct policy policies[MAX_CPUS]; /* each at the CPU through which it was opened */
    struct cores cores;
};

/* Not cpuinfo_cur_freq, which asks the hardware or its firmware, and is for root alone. */
static void open_policy(struct cpu_clock *clock, struct kernel *kernel, int cpu)
{
    struct policy *policy = &clock->policies[cpu];
    char directory[KERNEL_PATH_SIZE];
    struct cpu_list related = {0, false};

    text_format(directory, sizeof(directory), CPU_DIRECTORY "/cpu%d/cpufreq", cpu);
    if (source_open(kernel, &policy->frequency, SOURCE_ATTRIBUTE, "%s/scaling_cur_freq",
                    directory) < 0)
        return;
    (void)cpus_read(kernel, &related, directory, "related_cpus");
    policy->cpus = (related.set | CPU_BIT(cpu)) & ~clock->governed;
    clock->governed |= policy->cpus;
}

static void find_policies(struct cpu_clock *clock, struct kernel *kernel, uint64_t online)
{
    if (kernel_now(kernel) >= clock->search_again_ns) {
        clock->search_again_ns = kernel_now(kernel) + SEARCH_PERIOD_NS;
        clock->searched = 0;
    }
    FOR_EACH_CPU (cpu, online & ~clock->searched)
        if (!(clock->governed & CPU_BIT(cpu)))
            open_policy(clock, kernel, cpu);
    clock->searched = online;
}

static void report_policy(struct cpu_clock *clock, struct policy *policy, uint64_t online,
                          struct report *report)
{
    int64_t kilohertz;
    int result = source_read_number(policy->frequency, &kilohertz);

    if (result == -ENODEV) {
        /* The driver left, or an old kernel moved the policy to another of its CPUs. */
        source_close(&policy->frequency);
        clock->governed &= ~policy->cpus;
        clock->searched &= ~policy->cpus;
        policy->cpus = 0;
    } else if (result < 0 && result != -EBUSY) { /* EBUSY: its last CPU has just gone */
        report_errno(report, result, "scaling_cur_freq of CPU %d", cpus_next(policy->cpus, 0));
    }
    if (result < 0 || kilohertz <= 0)
        return;
    FOR_EACH_CPU (cpu, policy->cpus & online) {
        struct cpu_label label = cpu_label(cpu);

        report_level(report, METRIC_CPU_FREQUENCY, LABELS(label.text), (double)kilohertz * 1000);
    }
}

static void report_cores(struct cpu_clock *clock, struct kernel *kernel, uint64_t online,
                         struct report *report)
{
    if (online & ~clock->named) {
        int result = cores_read(kernel, &clock->cores);

        if (result < 0)
            report_errno(report, result, "/proc/cpuinfo");
        else
            clock->named |= online;
    }
    FOR_EACH_CPU (cpu, clock->named) {
        struct cpu_label label = cpu_label(cpu);

        if (*clock->cores.names[cpu])
            report_level(report, METRIC_CPU_INFO, LABELS(label.text, clock->cores.names[cpu]), 1);
    }
}

static int sample_clock(void *state, const struct environment *env, struct report *report)
{
    struct cpu_clock *clock = state;
    struct cpu_list online;
    int result = cpus_watch_online(env->kernel, &clock->online, &online);

    /* Without the list, /proc/cpuinfo and cpufreq still tell of the CPUs that they know. */
    if (result < 0) {
        report_errno(report, result, CPU_DIRECTORY "/online");
        online.set = UINT64_MAX;
    }
    report_cores(clock, env->kernel, online.set, report);
    find_policies(clock, env->kernel, online.set);
    FOR_EACH_CPU (cpu, clock->governed)
        if (clock->policies[cpu].cpus & online.set)
            report_policy(clock, &clock->policies[cpu], online.set, report);
    return 0;
}

static void close_clock(void *state, const struct environment *env)
{
    struct cpu_clock *clock = state;

    (void)env;
    source_close(&clock->online);
    FOR_EACH_CPU (cpu, clock->governed)
        source_close(&clock->policies[cpu].frequency);
}

const struct collector cpu_clock_collector = {
    .id = COLLECTOR_SYSTEM,
    /* A governor moves the clock many times a second, so any period gives only a glimpse. */
    .min_period_ns = 5 * SECOND,
    .state_size = sizeof(struct cpu_clock),
    .sample = sample_clock,
    .close = close_clock,
};
