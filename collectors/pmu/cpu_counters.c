#include "collectors/pmu/cpu_counters.h"

#include <errno.h>

#include "common/clock.h"
#include "common/text.h"

#define FASTEST_HERTZ 10e9
#define CLOCK_MARGIN 1.2
#define MOST_EVENTS_PER_CYCLE 32
/* A count and its time are not read at the same instant. */
#define READ_SKEW_NS (10 * MILLISECOND)

#define FOR_EACH_OPEN_EVENT(event, counters)                                                       \
    for (unsigned(event) = 0; (event) < MAX_EVENTS; (event)++)                                     \
        if ((counters)->open & EVENT_BIT(event))

static bool means_no_such_event(int error)
{
    return error == -ENOENT || error == -EINVAL || error == -EOPNOTSUPP;
}

/* Joins the newest group if there is room, or else leads a new one, which will take turns. */
static int open_event(struct cpu_counters *counters, struct kernel *kernel, unsigned event,
                      const char *event_name, bool grouped)
{
    const struct event_code *code = &counters->pmu->codes[event];
    char name[KERNEL_PATH_SIZE];
    int result = -EINVAL;

    text_format(name, sizeof(name), "%s/cpu%d/%s", counters->pmu->name, counters->cpu, event_name);
    if (grouped && counters->group_count > 0)
        result = group_add(&counters->groups[counters->group_count - 1], kernel, code,
                           counters->cpu, name);
    if (result == -EINVAL && counters->group_count < MAX_GROUPS) {
        result =
            group_add(&counters->groups[counters->group_count], kernel, code, counters->cpu, name);
        counters->group_count += result == 0;
    }
    if (result < 0)
        return result;
    unsigned group = counters->group_count - 1;
    counters->places[event].group = (uint8_t)group;
    counters->places[event].member = (uint8_t)(counters->groups[group].size - 1);
    counters->open |= EVENT_BIT(event);
    return 0;
}

/* On x86, cpufreq may leave turbo out of its top clock. */
static double read_top_hertz(const struct cpu_counters *counters, struct kernel *kernel)
{
    int64_t kilohertz;

    if (counters->pmu->family == FAMILY_OTHER ||
        kernel_read_number(kernel, &kilohertz, CPU_DIRECTORY "/cpu%d/cpufreq/cpuinfo_max_freq",
                           counters->cpu) < 0 ||
        kilohertz <= 0)
        return FASTEST_HERTZ;
    return (double)kilohertz * 1000;
}

int cpu_counters_open(struct cpu_counters *counters, struct kernel *kernel,
                      const struct core_pmu *pmu, const struct event_list *events, int cpu,
                      bool grouped)
{
    int result = 0;

    *counters = (struct cpu_counters){.cpu = cpu, .pmu = pmu};
    for (unsigned i = 0; i < events->count && result == 0; i++) {
        if (pmu->offered & EVENT_BIT(i))
            result = open_event(counters, kernel, i, events->events[i].name, grouped);
        if (means_no_such_event(result) || result == -ENOSYS)
            result = i == CYCLES_EVENT ? -ENOENT : 0;
    }
    for (unsigned i = 0; i < counters->group_count && result == 0; i++)
        result = group_start(&counters->groups[i]);
    if (result < 0)
        cpu_counters_close(counters);
    else
        counters->top_hertz = read_top_hertz(counters, kernel);
    return result;
}

static bool is_plausible(const struct cpu_counters *counters, const struct group_counts *groups)
{
    FOR_EACH_OPEN_EVENT (event, counters) {
        const struct group_counts *group = &groups[counters->places[event].group];
        double cycles = CLOCK_MARGIN * counters->top_hertz *
                        ((double)group->running_ns + READ_SKEW_NS) / (double)SECOND;

        if ((double)group->values[counters->places[event].member] >
            cycles * (event == CYCLES_EVENT ? 1 : MOST_EVENTS_PER_CYCLE))
            return false;
    }
    return true;
}

static void scale(const struct cpu_counters *counters, const struct group_counts *groups,
                  struct cpu_interval *interval)
{
    const struct group_counts *least = groups;

    interval->measured = 0;
    FOR_EACH_OPEN_EVENT (event, counters) {
        const struct group_counts *group = &groups[counters->places[event].group];

        if (group->running_ns < least->running_ns)
            least = group;
        if (group->running_ns == 0)
            continue;
        interval->counts[event] = group_scaled(group, counters->places[event].member);
        interval->measured |= EVENT_BIT(event);
    }
    interval->running_seconds = to_seconds((int64_t)least->running_ns);
    interval->enabled_seconds = to_seconds((int64_t)least->enabled_ns);
}

int cpu_counters_read(struct cpu_counters *counters, struct kernel *kernel,
                      struct cpu_interval *interval)
{
    struct group_counts groups[MAX_GROUPS] = {{0}};
    int result = 0;

    /* A dropped interval is dropped in every group, so that they go on covering the same time. */
    for (unsigned i = 0; i < counters->group_count && (result == 0 || result == -ERANGE); i++) {
        int outcome = group_read(&counters->groups[i], &groups[i]);

        result = outcome < 0 ? outcome : result;
    }
    if (result < 0)
        return result;
    /* Switching boost on raises the top clock. */
    if (!is_plausible(counters, groups))
        counters->top_hertz = read_top_hertz(counters, kernel);
    if (!is_plausible(counters, groups))
        return -ERANGE;
    scale(counters, groups, interval);
    return 0;
}

void cpu_counters_close(struct cpu_counters *counters)
{
    while (counters->group_count > 0)
        group_close(&counters->groups[--counters->group_count]);
    counters->open = 0;
}
