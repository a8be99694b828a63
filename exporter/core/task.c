#include "exporter/core/task.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "collectors/kernel/backend.h"
#include "common/log.h"
#include "common/text.h"

#define FIRST_PAUSE SECOND
#define LONGEST_PAUSE (8 * SECOND)
#define LONGEST_PAUSE_IF_LACKING (64 * SECOND)
#define STUCK_AFTER (2 * SECOND)
/* A problem that comes and goes is logged again only after this. */
#define LOG_AGAIN_AFTER (3600 * SECOND)

struct task *task_new(const struct collector *collector, const struct environment *env,
                      struct shared_settings *settings, const struct gpu *gpu, const char *instance)
{
    size_t instance_size = instance ? strlen(instance) + 1 : 1;
    struct task *task = calloc(1, sizeof(*task) + instance_size);

    if (!task)
        return NULL;
    task->collector = collector;
    task->settings = settings;
    settings->users++;
    task->env = *env;
    task->env.settings = &settings->settings;
    if (gpu) {
        task->gpu = *gpu;
        task->env.gpu = &task->gpu;
        task->report.gpu = gpu->index;
    }
    if (instance)
        task->env.instance = memcpy(task->instance, instance, instance_size);
    return task;
}

void shared_settings_release(struct shared_settings *settings)
{
    if (settings && --settings->users == 0)
        free(settings);
}

void task_free(struct task *task)
{
    shared_settings_release(task->settings);
    report_release(&task->report);
    free(task->problems);
    free(task);
}

static int open_task(struct task *task)
{
    const struct collector *collector = task->collector;

    task->state = calloc(1, GREATER(collector->state_size, 1));
    if (!task->state)
        return -ENOMEM;
    task->is_open = true;
    int result = collector->open ? collector->open(task->state, &task->env, &task->report) : 0;
    report_keep_problems(&task->report);
    return result;
}

void task_close(struct task *task)
{
    if (task->is_open && task->collector->close)
        task->collector->close(task->state, &task->env);
    task->is_open = false;
    free(task->state);
    task->state = NULL;
}

static bool explained_failure(const struct report *report, bool opened)
{
    const struct noted_problem *problems = report->problems.items;

    for (size_t i = 0; i < report->problems.count; i++)
        if (problems[i].seen && !(opened && problems[i].from_open))
            return true;
    return false;
}

/*
 * A collector may take a file that it could not open for one that the board lacks, and go without
 * it for good. So a shortage fails the task, unless a sample has itself told of it.
 */
static int fail_for_shortage(struct task *task)
{
    struct report *report = &task->report;
    const struct noted_problem *problems = report->problems.items;
    bool told = false;

    for (size_t i = 0; i < report->problems.count; i++)
        told |= problems[i].seen && problems[i].problem == PROBLEM_NO_RESOURCES;
    if (!told)
        report_problem(report, PROBLEM_NO_RESOURCES, "no memory or descriptor is left");
    return told && !report->is_baseline ? task->result : -ENOMEM;
}

void task_sample(struct task *task, bool published)
{
    struct report *report = &task->report;
    unsigned shortages = task->env.kernel->shortages;

    report_begin(report, published);
    report->is_baseline = !task->is_open;
    task->result = task->is_open ? 0 : open_task(task);
    bool opened = task->result >= 0;
    if (opened)
        task->result = task->collector->sample(task->state, &task->env, report);
    if (task->env.kernel->shortages != shortages)
        task->result = fail_for_shortage(task);
    if (task->result >= 0 && report->out_of_memory)
        task->result = -ENOMEM;
    if (task->result < 0) {
        if (!explained_failure(report, opened))
            (void)report_errno(report, task->result, "%s",
                               *task->instance ? task->instance : "cannot sample");
        task_close(task);
    }
    if (task->result < 0 || !report->unchanged)
        report_settle_problems(report, task->result >= 0);
}

static void log_problem(struct task *task, const struct task_problem *noted, int64_t now_ns)
{
    const struct problem_info *info = &problem_table[noted->problem];

    if (now_ns - task->logged_ns > LOG_AGAIN_AFTER)
        task->logged = 0;
    if (task->logged & PROBLEM_BIT(noted->problem))
        return;
    task->logged |= PROBLEM_BIT(noted->problem);
    task->logged_ns = now_ns;
    log_message(info->kind == KIND_BROKEN ? LOG_LEVEL_WARN : news_level(&task->env), "%s: %s: %s",
                collector_table[task->collector->id].name, info->reason, noted->detail);
}

static void copy_problems(struct task *task, int64_t now_ns)
{
    const struct noted_problem *noted = task->report.problems.items;
    size_t count = task->report.problems.count;
    bool changed = count != task->problem_count;

    for (size_t i = 0; i < count; i++)
        changed |= noted[i].is_new;
    if (!changed)
        return;
    free(task->problems);
    task->problems = count ? calloc(count, sizeof(*task->problems)) : NULL;
    task->problem_count = task->problems ? count : 0;
    for (size_t i = 0; i < task->problem_count; i++) {
        task->problems[i].problem = noted[i].problem;
        memcpy(task->problems[i].detail, noted[i].detail, PROBLEM_DETAIL_SIZE);
        if (noted[i].is_new)
            log_problem(task, &task->problems[i], now_ns);
    }
}

static enum problem_kind worst_kind(const struct task *task)
{
    enum problem_kind worst = task->problem_count ? KIND_LACKING : KIND_BROKEN;

    for (size_t i = 0; i < task->problem_count; i++)
        worst = GREATER(worst, problem_table[task->problems[i].problem].kind);
    return worst;
}

int64_t grid_next(const struct grid *grid, int64_t period_ns, int64_t after_ns)
{
    return grid->origin_ns + ((after_ns - grid->origin_ns) / period_ns + 1) * period_ns;
}

static int64_t in_whole_ticks(const struct grid *grid, int64_t ns)
{
    return GREATER((ns + grid->interval_ns - 1) / grid->interval_ns, 1) * grid->interval_ns;
}

/* Halving, so that tasks which ask for different times still wake together. */
static int64_t next_within(const struct grid *grid, int64_t within_ns, int64_t now_ns)
{
    int64_t tick_ns = grid_next(grid, grid->interval_ns, now_ns), step_ns = grid->interval_ns;

    if (within_ns >= step_ns)
        return grid_next(grid, within_ns / step_ns * step_ns, now_ns);
    while (step_ns > GREATER(within_ns, MILLISECOND))
        step_ns /= 2;
    return tick_ns - (tick_ns - now_ns - 1) / step_ns * step_ns;
}

static void plan_next(struct task *task, const struct grid *grid, int64_t now_ns)
{
    const struct report *report = &task->report;
    int64_t period_ns = in_whole_ticks(grid, task->collector->min_period_ns);

    task->pause_ns = 0;
    task->due_ns = grid_next(grid, period_ns, now_ns);
    if (report->within_ns > 0)
        task->due_ns = LESSER(task->due_ns, next_within(grid, report->within_ns, now_ns));
    if (report->after_ns > 0)
        task->due_ns = LESSER(task->due_ns, now_ns + report->after_ns);
}

static void plan_retry(struct task *task, const struct grid *grid, enum problem_kind kind,
                       int64_t now_ns)
{
    int64_t longest_ns = kind == KIND_LACKING ? LONGEST_PAUSE_IF_LACKING : LONGEST_PAUSE;

    task->pause_ns = LESSER(GREATER(2 * task->pause_ns, FIRST_PAUSE), longest_ns);
    task->due_ns = grid_next(grid, grid->interval_ns, now_ns + task->pause_ns - FIRST_PAUSE / 2);
}

static bool has_data(const struct report *report)
{
    return report->reported || report->span_count || report->has_clients || report->has_observed;
}

void task_conclude(struct task *task, const struct grid *grid, int64_t now_ns)
{
    task->duration_ns = now_ns - task->started_ns;
    task->has_run = true;
    task->failed = task->result < 0;
    copy_problems(task, now_ns);
    if (task->failed) {
        enum problem_kind kind = worst_kind(task);

        task->broken = kind == KIND_BROKEN;
        task->new_errors += task->broken;
        plan_retry(task, grid, kind, now_ns);
    } else {
        task->broken = false;
        task->succeeded_ns = now_ns;
        task->gave_data |= has_data(&task->report);
        plan_next(task, grid, now_ns);
    }
}

void task_note_stuck(struct task *task, int64_t now_ns)
{
    struct task_problem noted = {.problem = PROBLEM_STUCK};

    task->stuck = true;
    task->new_errors++;
    task->feed.stamp++;
    (void)text_format(noted.detail, sizeof(noted.detail), "no answer from the kernel%s%s",
                      *task->instance ? " for " : "", task->instance);
    log_problem(task, &noted, now_ns);
}

bool task_is_stuck(const struct task *task, int64_t now_ns)
{
    return task->running && now_ns - task->started_ns > STUCK_AFTER;
}
