#include "exporter/core/status.h"

struct status {
    bool has_gpu_task, works, broken;
    uint64_t problems;
    int64_t age_ns, duration_ns;
    unsigned new_errors;
};

static void add_problem(struct report *report, struct status *statuses, enum collector_id id,
                        enum problem problem, const char *detail)
{
    const char *name = collector_table[id].name, *reason = problem_table[problem].reason;

    if (!(statuses[id].problems & PROBLEM_BIT(problem)))
        report_level(report, METRIC_COLLECTOR_PROBLEM, LABELS(name, reason), 1);
    statuses[id].problems |= PROBLEM_BIT(problem);
    report_level(report, METRIC_PROBLEM_DETAIL, LABELS(name, reason, detail), 1);
}

static void add_task(struct report *report, struct status *statuses, struct task *task,
                     int64_t now_ns)
{
    enum collector_id id = task->collector->id;
    struct status *status = &statuses[id];
    bool works = task->has_run && !task->failed;

    status->has_gpu_task |= task->env.gpu != NULL;
    /* A task that only starts others says nothing about whether there is anything to read. */
    status->works |= works && task->gave_data;
    status->broken |= task->broken || task->stuck;
    status->new_errors += task->new_errors;
    task->new_errors = 0;
    if (works || task->broken || task->stuck) {
        int64_t since_ns = task->succeeded_ns ? task->succeeded_ns : task->created_ns;

        status->age_ns = GREATER(status->age_ns, now_ns - since_ns);
        status->duration_ns += task->duration_ns;
    }
    if (task->stuck)
        add_problem(report, statuses, id, PROBLEM_STUCK, task->instance);
    for (size_t i = 0; i < task->problem_count; i++)
        add_problem(report, statuses, id, task->problems[i].problem, task->problems[i].detail);
}

static void add_shortfalls(const struct scheduler *scheduler, struct report *report,
                           struct status *statuses)
{
    const struct settings *settings = &scheduler->settings->settings;

    for (const struct collector *const *row = scheduler->collectors; *row; row++) {
        enum collector_id id = (*row)->id;

        if (!(*row)->drivers || statuses[id].has_gpu_task || !collector_is_on(settings, id))
            continue;
        statuses[id].has_gpu_task = true;
        add_problem(report, statuses, id,
                    scheduler->gpu_count ? PROBLEM_UNSUPPORTED : PROBLEM_NO_GPU,
                    scheduler->gpu_count ? scheduler->gpus[0].driver_name : "");
    }
    for (enum collector_id id = 0; id < COLLECTOR_COUNT; id++)
        if (scheduler->aggregate.over_limit & 1U << id)
            add_problem(report, statuses, id, PROBLEM_SERIES_LIMIT, "");
    if (scheduler->aggregate.lacks_busy_source)
        add_problem(report, statuses, COLLECTOR_GPU, PROBLEM_NO_BUSY_SOURCE, "");
}

void status_report(const struct scheduler *scheduler, struct report *report, int64_t now_ns)
{
    struct status statuses[COLLECTOR_COUNT] = {0};
    int64_t wall_ms = clock_ns(CLOCK_REALTIME) / MILLISECOND;

    report_level(report, METRIC_SAMPLE_TIME, NO_LABELS, (double)wall_ms / 1000);
    for (struct task *task = scheduler->tasks; task; task = task->next)
        if (!task->retired)
            add_task(report, statuses, task, now_ns);
    add_shortfalls(scheduler, report, statuses);
    for (enum collector_id id = COLLECTOR_GPU; id < COLLECTOR_COUNT; id++) {
        const struct status *status = &statuses[id];
        const char *const *labels = LABELS(collector_table[id].name);

        if (!status->works && !status->broken)
            continue;
        report_level(report, METRIC_COLLECTOR_UP, labels, !status->broken);
        report_increase(report, METRIC_COLLECTOR_ERRORS, labels, status->new_errors);
        report_level(report, METRIC_COLLECTOR_AGE, labels, to_seconds(status->age_ns));
        report_level(report, METRIC_COLLECTOR_DURATION, labels, to_seconds(status->duration_ns));
    }
}
