/*
 * Each CPU's busy time. Only /proc/stat has it, and the kernel formats the whole file however
 * little is read, so the least that it can cost is one read of a descriptor that stays open.
 */
#include <errno.h>
#include <stdlib.h>

#include "collectors/collector.h"
#include "collectors/system/proc_stat.h"

#define FIRST_TEXT_SIZE ((size_t)4096)
#define LARGEST_TEXT_SIZE ((size_t)1024 * 1024)

struct cpu_busy {
    struct source *stat;
    char *text;
    size_t text_size;
    uint64_t seen; /* the CPUs that have a baseline */
    struct {
        uint64_t ticks;
        int64_t time_ns;
    } last[MAX_CPUS];
};

static int open_busy(void *state, const struct environment *env, struct report *report)
{
    struct cpu_busy *busy = state;
    int result = source_open(env->kernel, &busy->stat, SOURCE_ATTRIBUTE, "/proc/stat");

    return result < 0 ? report_errno(report, result, "/proc/stat") : 0;
}

static ssize_t read_stat(struct cpu_busy *busy)
{
    ssize_t length = busy->text ? source_read(busy->stat, busy->text, busy->text_size) : -EOVERFLOW;

    while (length == -EOVERFLOW && busy->text_size < LARGEST_TEXT_SIZE) {
        free(busy->text);
        busy->text_size = GREATER(4 * busy->text_size, FIRST_TEXT_SIZE);
        busy->text = malloc(busy->text_size);
        length = busy->text ? source_read(busy->stat, busy->text, busy->text_size) : -ENOMEM;
    }
    return length;
}

/* A total that fell, or rose much faster than time, is only a new baseline. */
static double take_increase(struct cpu_busy *busy, int cpu, uint64_t ticks)
{
    int64_t now_ns = source_time(busy->stat);
    double seconds = (double)(ticks - busy->last[cpu].ticks) / STAT_TICKS_PER_SECOND;
    bool plausible = seconds <= 2 * to_seconds(now_ns - busy->last[cpu].time_ns) + 5;

    busy->last[cpu].ticks = ticks;
    busy->last[cpu].time_ns = now_ns;
    return plausible && busy->seen & CPU_BIT(cpu) ? seconds : 0;
}

static int sample_busy(void *state, const struct environment *env, struct report *report)
{
    struct cpu_busy *busy = state;
    struct cpu_times times;
    ssize_t length = read_stat(busy);
    int result = length < 0 ? (int)length : proc_stat_parse(busy->text, &times);

    (void)env;
    if (result < 0)
        return report_errno(report, result, "/proc/stat");
    FOR_EACH_CPU (cpu, times.online.set) {
        struct cpu_label label = cpu_label(cpu);

        report_increase(report, METRIC_CPU_BUSY, LABELS(label.text),
                        take_increase(busy, cpu, times.busy_ticks[cpu]));
    }
    busy->seen |= times.online.set;
    if (times.online.beyond_limit)
        report_problem(report, PROBLEM_SERIES_LIMIT, "only %d CPUs are watched", MAX_CPUS);
    return 0;
}

static void close_busy(void *state, const struct environment *env)
{
    struct cpu_busy *busy = state;

    (void)env;
    source_close(&busy->stat);
    free(busy->text);
}

const struct collector cpu_busy_collector = {
    .id = COLLECTOR_SYSTEM,
    /*
     * rate() is off by up to this period over the time between its first and last scrape: 2% for
     * a minute of 15 s scrapes, where 5 s would give 11%. Shorter ones drown in the 10 ms ticks.
     */
    .min_period_ns = SECOND,
    .state_size = sizeof(struct cpu_busy),
    .open = open_busy,
    .sample = sample_busy,
    .close = close_busy,
};
