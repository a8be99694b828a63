#include "collectors/pmu/cpu_report.h"

#include <string.h>

static void report_event(struct report *report, const struct cpu_event *event, const char *cpu,
                         const struct cpu_interval *interval, double count)
{
    const struct standard_event *standard = event->standard;

    if (event->chosen)
        report_increase(report, METRIC_CPU_EVENTS, LABELS(cpu, event->name), count);
    if (!standard)
        return;
    report_increase(report, standard->metric, LABELS(cpu, standard->cache), count);
    if (standard->metric == METRIC_CPU_INSTRUCTIONS && interval->measured & EVENT_BIT(CYCLES_EVENT))
        report_ratio(report, METRIC_CPU_IPC, LABELS(cpu), count, interval->counts[CYCLES_EVENT]);
}

unsigned cpu_report_interval(struct report *report, const struct event_list *events, int cpu,
                             const struct cpu_interval *interval, unsigned *proven)
{
    struct cpu_label label = cpu_label(cpu);
    unsigned missing = 0;

    /* Even an idle CPU runs some cycles to answer our read. */
    if (interval->measured & EVENT_BIT(CYCLES_EVENT) && interval->counts[CYCLES_EVENT] == 0) {
        report_problem(report, PROBLEM_NOT_COUNTING, "CPU %d counts no cycles", cpu);
        return 0;
    }
    report_share(report, METRIC_CPU_PMU_RUNNING, LABELS(label.text), interval->running_seconds,
                 interval->enabled_seconds);
    if (interval->running_seconds == 0)
        report_problem(report, PROBLEM_IN_USE, "CPU %d had no counters free", cpu);
    for (unsigned i = 0; i < events->count; i++) {
        const struct cpu_event *event = &events->events[i];

        if (!(interval->measured & EVENT_BIT(i)))
            continue;
        if (interval->counts[i] > 0)
            *proven |= EVENT_BIT(i);
        else if (event->standard && event->standard->never_zero)
            *proven &= ~EVENT_BIT(i);
        if (*proven & EVENT_BIT(i))
            report_event(report, event, label.text, interval, interval->counts[i]);
        else
            missing |= EVENT_BIT(i);
    }
    return missing;
}

void cpu_report_missing(struct report *report, const struct event_list *events, unsigned missing)
{
    char names[MAX_EVENTS * (EVENT_NAME_SIZE + 2)];
    char *end = names;

    for (unsigned i = 0; i < events->count; i++)
        if (missing & EVENT_BIT(i))
            end = stpcpy(stpcpy(end, end > names ? ", " : ""), events->events[i].name);
    if (end > names)
        report_problem(report, PROBLEM_EVENT_MISSING, "not counted on every CPU: %s", names);
}
