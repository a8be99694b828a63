/* Memory bandwidth of the whole chip, from the memory controller's PMU. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "collectors/collector.h"
#include "collectors/pmu/group.h"
#include "collectors/system/cpus.h"
#include "common/text.h"

#define MAX_DIRECTIONS 2
#define MOST_BYTES_PER_SECOND 1e12
/* Memory is never untouched for this long. */
#define LONGEST_SILENCE_NS UINT64_C(1000000000)

/*
 * A driver is listed only if its source shows what a count is in bytes. That leaves out the i.MX8,
 * which counts cycles and bursts, and the CCI and DSU, which do not see all traffic.
 */
static const struct ddr_pmu {
    const char *name;
    const char *unit;
    double unit_bytes;
    struct {
        const char *event, *direction;
    } counters[MAX_DIRECTIONS];
} ddr_pmus[] = {
    {"rockchip_ddr", "MB", 1 << 20, {{"read-bytes", "read"}, {"write-bytes", "write"}}},
    {"meson_ddr_bw", "MB", 1 << 20, {{"total_rw_bytes", "read_write"}}},
};

struct ddr {
    const struct ddr_pmu *pmu;
    struct counter_group group;
    double count_bytes[MAX_DIRECTIONS];
    bool counted[MAX_DIRECTIONS]; /* a counter that has never moved may not be wired */
    bool started;
    uint64_t silent_ns;
};

static int read_count_bytes(struct kernel *kernel, const struct ddr_pmu *pmu, const char *event,
                            double *bytes)
{
    char unit[32], scale[64], *end;
    ssize_t length = kernel_read_line(kernel, unit, sizeof(unit),
                                      PMU_DIRECTORY "/%s/events/%s.unit", pmu->name, event);

    if (length >= 0)
        length = kernel_read_line(kernel, scale, sizeof(scale), PMU_DIRECTORY "/%s/events/%s.scale",
                                  pmu->name, event);
    if (length < 0)
        return (int)length;
    /* A count is a whole number of bytes, but the scale is printed with few digits. */
    *bytes = round(strtod(scale, &end) * pmu->unit_bytes);
    return strcmp(unit, pmu->unit) == 0 && !*end && *bytes >= 1 && isfinite(*bytes) ? 0 : -EBADMSG;
}

static int open_counter(struct ddr *ddr, struct kernel *kernel, uint32_t type, int cpu,
                        struct report *report)
{
    unsigned index = ddr->group.size;
    const char *pmu = ddr->pmu->name, *event = ddr->pmu->counters[index].event;
    struct event_code code = {.type = type};
    char name[64];
    int result = perf_sysfs_event(kernel, pmu, event, &code);

    if (result == 0)
        result = read_count_bytes(kernel, ddr->pmu, event, &ddr->count_bytes[index]);
    if (result < 0)
        return report_errno(report, result, PMU_DIRECTORY "/%s/events/%s, its unit or its scale",
                            pmu, event);
    text_format(name, sizeof(name), "%s/%s", pmu, event);
    result = group_add(&ddr->group, kernel, &code, cpu, name);
    return result < 0 ? report_perf_failure(report, kernel, result, pmu) : 0;
}

static int open_counters(struct ddr *ddr, struct kernel *kernel, uint32_t type,
                         struct report *report)
{
    char directory[KERNEL_PATH_SIZE];
    struct cpu_list reader;

    text_format(directory, sizeof(directory), PMU_DIRECTORY "/%s", ddr->pmu->name);
    int result = cpus_read(kernel, &reader, directory, "cpumask");
    if (result < 0 || !reader.set)
        return report_errno(report, result < 0 ? result : -EBADMSG, "%s/cpumask", directory);
    for (size_t i = 0; i < MAX_DIRECTIONS && ddr->pmu->counters[i].event && result == 0; i++)
        result = open_counter(ddr, kernel, type, cpus_next(reader.set, 0), report);
    return result;
}

static int open_ddr(void *state, const struct environment *env, struct report *report)
{
    struct ddr *ddr = state;

    for (ddr->pmu = ddr_pmus; ddr->pmu < ddr_pmus + COUNT_OF(ddr_pmus); ddr->pmu++) {
        uint32_t type;
        int result = perf_sysfs_type(env->kernel, ddr->pmu->name, &type);

        if (result == 0)
            return open_counters(ddr, env->kernel, type, report);
        if (result != -ENOENT)
            return report_errno(report, result, PMU_DIRECTORY "/%s/type", ddr->pmu->name);
    }
    report_problem(report, PROBLEM_NOT_PRESENT, "no known memory controller in " PMU_DIRECTORY);
    return -ENOENT;
}

static void report_traffic(struct ddr *ddr, const struct group_counts *counts,
                           struct report *report)
{
    double seconds = to_seconds((int64_t)counts->enabled_ns);

    for (unsigned i = 0; i < ddr->group.size; i++) {
        const char *direction = ddr->pmu->counters[i].direction;
        double bytes = group_scaled(counts, i) * ddr->count_bytes[i];

        if (bytes > MOST_BYTES_PER_SECOND * seconds) {
            report_problem(report, PROBLEM_IMPLAUSIBLE, "%s jumped", ddr->pmu->name);
            continue;
        }
        ddr->counted[i] |= bytes > 0;
        if (!ddr->counted[i]) {
            report_problem(report, PROBLEM_EVENT_MISSING, "%s has not counted %s", ddr->pmu->name,
                           ddr->pmu->counters[i].event);
            continue;
        }
        report_increase(report, METRIC_DDR_BYTES, LABELS(direction), bytes);
        report_ratio(report, METRIC_DDR_BANDWIDTH, LABELS(direction), bytes, seconds);
    }
}

/* Amlogic's counter stops for everyone when another user closes it, until it is opened again. */
static int report_counts(struct ddr *ddr, const struct group_counts *counts, struct report *report)
{
    bool silent = true;

    for (unsigned i = 0; i < ddr->group.size; i++)
        silent &= counts->values[i] == 0;
    ddr->silent_ns = silent ? ddr->silent_ns + counts->enabled_ns : 0;
    if (!silent && counts->running_ns > 0)
        report_traffic(ddr, counts, report);
    if (ddr->silent_ns < LONGEST_SILENCE_NS)
        return 0;
    report_problem(report, PROBLEM_NOT_COUNTING, "%s counts nothing", ddr->pmu->name);
    return -ENODATA;
}

static int sample_ddr(void *state, const struct environment *env, struct report *report)
{
    struct ddr *ddr = state;
    struct group_counts counts;
    bool first = !ddr->started;
    int result = first ? group_start(&ddr->group) : group_read(&ddr->group, &counts);

    (void)env;
    ddr->started = true;
    if (result == -ERANGE)
        report_problem(report, PROBLEM_IMPLAUSIBLE, "%s was reset", ddr->pmu->name);
    else if (result == -EAGAIN)
        report_unchanged(report);
    else if (result < 0)
        return report_errno(report, result, "reading %s", ddr->pmu->name);
    else if (!first)
        return report_counts(ddr, &counts, report);
    return 0;
}

static void close_ddr(void *state, const struct environment *env)
{
    struct ddr *ddr = state;

    (void)env;
    group_close(&ddr->group);
}

const struct collector ddr_collector = {
    .id = COLLECTOR_DDR,
    .state_size = sizeof(struct ddr),
    .open = open_ddr,
    .sample = sample_ddr,
    .close = close_ddr,
};
