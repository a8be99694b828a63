/* CPU events: whether to count at all, and on which CPUs as they come and go. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "collectors/collector.h"
#include "collectors/pmu/cpu_report.h"
#include "collectors/pmu/marker.h"
#include "collectors/pmu/safety.h"

/* A board that has counted for this long has not crashed because of it. */
#define QUIET_NS (60 * SECOND)

struct pmu {
    struct event_list events;
    struct core_pmus found;
    struct cores cores;
    char release[128];
    struct source *online;

    /* Safe mode has no groups, and opens CPUs once: opening one again is what set off the oops. */
    bool safe_mode;
    struct crash_marker marker;
    int64_t quiet_at_ns;
    bool started;

    uint64_t covered;  /* the CPUs that have a PMU, as far as is known */
    uint64_t examined; /* those whose kind of core has been weighed */
    uint64_t counting;
    struct cpu_counters *cpus[MAX_CPUS];
    unsigned proven[MAX_CPUS];
};

static int refuse(struct report *report, enum problem problem, const char *detail)
{
    report_problem(report, problem, "%s", detail);
    return -ENODEV;
}

static int place_marker(struct pmu *pmu, const struct environment *env, struct report *report)
{
    const char *directory = env->settings->path_state;
    int result = env->look_only ? (marker_was_abandoned(directory) ? -EEXIST : 0)
                                : marker_place(&pmu->marker, directory);

    if (result == -EEXIST)
        report_problem(report, PROBLEM_CRASH_MARKER,
                       "the last attempt did not end cleanly; remove %s/" MARKER_NAME
                       " to try again",
                       directory);
    else if (result < 0)
        report_problem(report, PROBLEM_NO_MARKER, "path.state %s: %s", directory,
                       result == -EMEDIUMTYPE ? "it is in memory, and lost at a reboot"
                                              : strerror(-result));
    else if (env->look_only)
        return refuse(report, PROBLEM_UNSAFE_KERNEL,
                      "pmu.force is on, but doctor does not try the counters");
    pmu->quiet_at_ns = kernel_now(env->kernel) + QUIET_NS;
    return result;
}

static int choose_mode(struct pmu *pmu, const struct environment *env, struct report *report)
{
    const char *danger = safety_find_danger(pmu->release, &pmu->found, &pmu->cores);

    if (danger && !env->settings->pmu_force) {
        report_problem(report, PROBLEM_UNSAFE_KERNEL, "%s; --pmu.force counts in a safe mode",
                       danger);
        return -ENODEV;
    }
    pmu->safe_mode = danger != NULL;
    if (pmu->safe_mode)
        safety_keep_matching_cpus(&pmu->found, &pmu->cores);
    for (unsigned i = 0; i < pmu->found.count; i++)
        pmu->covered |= pmu->found.pmus[i].cpus;
    if (!pmu->covered)
        return refuse(report, PROBLEM_NO_PMU, "the kernel's PMU is for none of these cores");
    return pmu->safe_mode && !env->replay ? place_marker(pmu, env, report) : 0;
}

static int read_cores(struct pmu *pmu, struct kernel *kernel)
{
    int result = cores_read(kernel, &pmu->cores);

    FOR_EACH_CPU (cpu, UINT64_MAX)
        if (*pmu->cores.names[cpu])
            pmu->examined |= CPU_BIT(cpu);
    return result;
}

static bool has_armv7_pmu(const struct pmu *pmu)
{
    for (unsigned i = 0; i < pmu->found.count; i++)
        if (pmu->found.pmus[i].family == FAMILY_ARMV7)
            return true;
    return false;
}

static int open_pmu(void *state, const struct environment *env, struct report *report)
{
    struct pmu *pmu = state;
    char fault[256];

    if (events_parse(env->settings->pmu_events, &pmu->events, fault, sizeof(fault)) < 0) {
        report_problem(report, PROBLEM_EVENT_MISSING, "pmu.events %s", fault);
        return -EINVAL;
    }
    int cores_result = read_cores(pmu, env->kernel);
    int result = core_pmus_find(env->kernel, &pmu->events, pmu->cores.arm, &pmu->found);
    if (result < 0)
        return report_errno(report, result, PMU_DIRECTORY);
    if (pmu->found.count == 0)
        return refuse(report, PROBLEM_NO_PMU, "no CPU's PMU in " PMU_DIRECTORY);
    if (cores_result < 0 && has_armv7_pmu(pmu))
        return report_errno(report, cores_result, "/proc/cpuinfo");
    result = (int)kernel_release(env->kernel, pmu->release, sizeof(pmu->release));
    return result < 0 ? report_errno(report, result, "uname") : choose_mode(pmu, env, report);
}

/* Where the kernel does not say which PMU a CPU has, the wrong ones refuse it. */
static int open_cpu(struct pmu *pmu, struct kernel *kernel, int cpu)
{
    int result = -ENOENT;

    if (!pmu->cpus[cpu])
        pmu->cpus[cpu] = calloc(1, sizeof(*pmu->cpus[cpu]));
    if (!pmu->cpus[cpu])
        return -ENOMEM;
    for (unsigned i = 0; i < pmu->found.count && result == -ENOENT; i++)
        if (pmu->found.pmus[i].cpus & CPU_BIT(cpu))
            result = cpu_counters_open(pmu->cpus[cpu], kernel, &pmu->found.pmus[i], &pmu->events,
                                       cpu, !pmu->safe_mode);
    if (result == 0)
        pmu->counting |= CPU_BIT(cpu);
    if (result == -ENOENT)
        pmu->covered &= ~CPU_BIT(cpu);
    return result == -ENOENT || result == -ENODEV ? 0 : result;
}

/* A cluster that was offline at the start can turn out to be another kind of core. */
static int examine_cpus(struct pmu *pmu, struct kernel *kernel, uint64_t cpus,
                        struct report *report)
{
    if (pmu->safe_mode || !(cpus & ~pmu->examined) || !has_armv7_pmu(pmu))
        return 0;
    int result = read_cores(pmu, kernel);
    if (result < 0)
        return report_errno(report, result, "/proc/cpuinfo");
    const char *danger = safety_find_danger(pmu->release, &pmu->found, &pmu->cores);
    return danger ? refuse(report, PROBLEM_UNSAFE_KERNEL, danger) : 0;
}

static int open_waiting_cpus(struct pmu *pmu, struct kernel *kernel, struct report *report)
{
    /* Without the list, opening an offline CPU says the same at a higher cost. */
    struct cpu_list online = {UINT64_MAX, false};

    (void)cpus_watch_online(kernel, &pmu->online, &online);
    uint64_t waiting = online.set & pmu->covered & ~pmu->counting;
    int result = examine_cpus(pmu, kernel, waiting, report);
    if (result < 0)
        return result;
    FOR_EACH_CPU (cpu, waiting) {
        result = open_cpu(pmu, kernel, cpu);
        if (result < 0)
            return report_perf_failure(report, kernel, result, "the CPUs");
    }
    return pmu->covered ? 0 : refuse(report, PROBLEM_NO_PMU, "no CPU lets us count its cycles");
}

static void stop_cpu(struct pmu *pmu, int cpu)
{
    cpu_counters_close(pmu->cpus[cpu]);
    pmu->counting &= ~CPU_BIT(cpu);
}

/* Returns the events that it does not count. */
static unsigned sample_cpu(struct pmu *pmu, struct kernel *kernel, int cpu, struct report *report)
{
    unsigned unopened = (EVENT_BIT(pmu->events.count) - 1) & ~pmu->cpus[cpu]->open;
    struct cpu_interval interval;
    int result = cpu_counters_read(pmu->cpus[cpu], kernel, &interval);

    if (result == 0)
        return unopened |
               cpu_report_interval(report, &pmu->events, cpu, &interval, &pmu->proven[cpu]);
    if (result == -ERANGE) {
        report_problem(report, PROBLEM_IMPLAUSIBLE, "a counter of CPU %d jumped", cpu);
    } else if (result != -EAGAIN) {
        if (result != -ENODEV)
            report_errno(report, result, "reading the counters of CPU %d", cpu);
        stop_cpu(pmu, cpu);
    }
    return unopened;
}

static int sample_pmu(void *state, const struct environment *env, struct report *report)
{
    struct pmu *pmu = state;
    unsigned missing = 0;
    int result = 0;

    FOR_EACH_CPU (cpu, pmu->counting)
        missing |= sample_cpu(pmu, env->kernel, cpu, report);
    cpu_report_missing(report, &pmu->events, missing);
    if (pmu->covered & ~pmu->counting && !(pmu->safe_mode && pmu->started))
        result = open_waiting_cpus(pmu, env->kernel, report);
    pmu->started = true;
    if (result == 0 && pmu->safe_mode && pmu->covered & ~pmu->counting)
        report_problem(report, PROBLEM_UNSAFE_KERNEL,
                       "safe mode leaves out CPU %d, which has been offline",
                       cpus_next(pmu->covered & ~pmu->counting, 0));
    if (pmu->marker.held && kernel_now(env->kernel) >= pmu->quiet_at_ns)
        marker_release(&pmu->marker);
    return result;
}

static void close_pmu(void *state, const struct environment *env)
{
    struct pmu *pmu = state;

    (void)env;
    FOR_EACH_CPU (cpu, pmu->counting)
        stop_cpu(pmu, cpu);
    FOR_EACH_CPU (cpu, UINT64_MAX)
        free(pmu->cpus[cpu]);
    source_close(&pmu->online);
    marker_release(&pmu->marker);
}

const struct collector pmu_collector = {
    .id = COLLECTOR_PMU,
    .state_size = sizeof(struct pmu),
    .open = open_pmu,
    .sample = sample_pmu,
    .close = close_pmu,
};
