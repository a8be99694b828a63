#include "collectors/pmu/group.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <math.h>

#include "common/clock.h"

/* The clock behind a group's times can be as coarse as the timer tick. */
#define COARSEST_CLOCK_NS (20 * MILLISECOND)

int group_add(struct counter_group *group, struct kernel *kernel, const struct event_code *code,
              int cpu, const char *name)
{
    /* Not pinned, which would starve other users, and no exclude bit, which some PMUs refuse. */
    struct perf_event_attr attr = {
        .size = sizeof(attr),
        .type = code->type,
        .config = code->config[0],
        .config1 = code->config[1],
        .config2 = code->config[2],
        .read_format =
            PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
    };

    if (group->size == MAX_GROUP_SIZE)
        return -EINVAL;
    int result = source_open_perf(kernel, &group->members[group->size], &attr, cpu,
                                  group->size ? group->members[0] : NULL, "%s", name);
    if (result < 0)
        return result;
    group->size++;
    return 0;
}

static int read_totals(struct counter_group *group, struct group_counts *totals)
{
    struct {
        uint64_t size;
        struct group_counts counts;
    } answer = {0};
    ssize_t length = source_read_bytes(group->members[0], &answer, sizeof(answer));

    if (length < 0)
        return (int)length;
    if (answer.size == 0 || answer.size > group->size ||
        (uint64_t)length != (3 + answer.size) * sizeof(uint64_t))
        return -EBADMSG;
    /* Unplugging a CPU breaks up its groups. */
    if (answer.size < group->size)
        return -ENODEV;
    *totals = answer.counts;
    return 0;
}

int group_start(struct counter_group *group)
{
    int result = read_totals(group, &group->last);

    group->last_ns = source_time(group->members[0]);
    return result;
}

int group_read(struct counter_group *group, struct group_counts *increase)
{
    struct group_counts now, last = group->last;
    int result = read_totals(group, &now);
    int64_t now_ns = source_time(group->members[0]);

    if (result < 0)
        return result;
    if (now.enabled_ns == last.enabled_ns)
        return now_ns - group->last_ns < COARSEST_CLOCK_NS ? -EAGAIN : -ENODEV;
    group->last = now;
    group->last_ns = now_ns;
    bool fell = now.enabled_ns < last.enabled_ns || now.running_ns < last.running_ns;
    increase->enabled_ns = now.enabled_ns - last.enabled_ns;
    increase->running_ns = LESSER(now.running_ns - last.running_ns, increase->enabled_ns);
    for (unsigned i = 0; i < group->size; i++) {
        fell |= now.values[i] < last.values[i];
        increase->values[i] = now.values[i] - last.values[i];
    }
    return fell ? -ERANGE : 0;
}

void group_close(struct counter_group *group)
{
    /* The leader goes last, or the kernel would schedule each of the others on its own. */
    while (group->size > 0)
        source_close(&group->members[--group->size]);
}

double group_scaled(const struct group_counts *increase, unsigned member)
{
    double scale = (double)increase->enabled_ns / (double)increase->running_ns;

    /* Whole events, so that totals stay whole. */
    return round((double)increase->values[member] * scale);
}

static void report_refusal(struct report *report, struct kernel *kernel, int error)
{
    const char *filter = error == -EPERM ? ", and no system call filter may forbid it" : "";
    int64_t level;

    if (kernel_read_number(kernel, &level, "/proc/sys/kernel/perf_event_paranoid") < 0)
        report_problem(report, PROBLEM_NO_PERMISSION, "perf_event_open needs CAP_SYS_ADMIN%s",
                       filter);
    else if (level <= 0)
        report_problem(report, PROBLEM_NO_PERMISSION,
                       "a system call filter or a security module forbids perf_event_open");
    else
        report_problem(
            report, PROBLEM_NO_PERMISSION,
            "with perf_event_paranoid at %" PRId64 ", perf_event_open needs %s%s", level,
            level <= 2 ? "CAP_PERFMON (CAP_SYS_ADMIN before Linux 5.8)" : "CAP_SYS_ADMIN", filter);
}

int report_perf_failure(struct report *report, struct kernel *kernel, int error, const char *pmu)
{
    if (error != -EACCES && error != -EPERM)
        return report_errno(report, error, "perf events of %s", pmu);
    report_refusal(report, kernel, error);
    return error;
}
