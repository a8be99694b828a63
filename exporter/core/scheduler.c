#include "exporter/core/scheduler.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/log.h"
#include "exporter/core/status.h"

#define NOT_STARTED INT64_MIN

bool collector_is_on(const struct settings *settings, enum collector_id id)
{
    return id < FIRST_OPTIONAL_COLLECTOR || settings->collector_on[id];
}

static bool is_stepwise(const struct scheduler *scheduler)
{
    return scheduler->aggregate.store.step > 0;
}

static struct moment moment_at(const struct scheduler *scheduler, int64_t now_ns)
{
    return (struct moment){now_ns, scheduler->earlier_ns + now_ns - scheduler->grid.origin_ns};
}

/* Adds the task unless it is there. */
static void ensure_task(struct scheduler *scheduler, const struct collector *collector,
                        const struct task *parent, const struct gpu *gpu, const char *instance)
{
    struct task **end = &scheduler->tasks;

    for (const struct task *task; (task = *end); end = &(*end)->next)
        if (!task->retired && task->collector == collector && task->parent == parent &&
            (!gpu || task->gpu.index == gpu->index) &&
            (!instance || strcmp(task->instance, instance) == 0))
            return;
    *end = task_new(collector, &scheduler->env, scheduler->settings, gpu, instance);
    if (!*end) {
        scheduler->tasks_missing = true;
        return;
    }
    (*end)->parent = parent;
    (*end)->created_ns = (*end)->due_ns = (*end)->logged_ns = scheduler->pass.time_ns;
    /* A replay's problems were logged in its first loop. */
    if (scheduler->env.replay && scheduler->earlier_ns > 0)
        (*end)->logged = UINT64_MAX;
}

static void ensure_registry_tasks(struct scheduler *scheduler)
{
    scheduler->tasks_missing = false;
    for (const struct collector *const *row = scheduler->collectors; *row; row++) {
        if (!collector_is_on(&scheduler->settings->settings, (*row)->id))
            continue;
        if (!(*row)->drivers)
            ensure_task(scheduler, *row, NULL, NULL, NULL);
        for (unsigned i = 0; i < scheduler->gpu_count; i++)
            if ((*row)->drivers & scheduler->gpus[i].driver)
                ensure_task(scheduler, *row, NULL, &scheduler->gpus[i], NULL);
    }
    for (unsigned i = 0; i < scheduler->gpu_count; i++)
        if (!scheduler->aggregate.gpus[i] &&
            aggregate_add_gpu(&scheduler->aggregate, &scheduler->gpus[i],
                              &scheduler->settings->settings) < 0)
            scheduler->tasks_missing = true;
}

/* Children come after their parents in the list, so one walk retires all descendants. */
static void retire(struct scheduler *scheduler, struct task *first)
{
    for (struct task *task = first; task; task = task->next) {
        if (task != first && !(task->parent && task->parent->retired))
            continue;
        task->retired = true;
        task->due_ns = NOT_STARTED;
        store_withdraw(&scheduler->aggregate.store, &task->feed);
    }
    for (struct task *task = first; task; task = task->next)
        if (task->retired)
            task->parent = NULL;
}

static void retire_gpu(struct scheduler *scheduler, unsigned index)
{
    for (struct task *task = scheduler->tasks; task; task = task->next)
        if (!task->retired && task->env.gpu && task->gpu.index == index)
            retire(scheduler, task);
    aggregate_remove_gpu(&scheduler->aggregate, index);
}

static void follow_gpus(struct scheduler *scheduler, const struct gpu *gpus, unsigned count)
{
    bool changed = count != scheduler->gpu_count;

    for (unsigned i = 0; i < GREATER(count, scheduler->gpu_count); i++) {
        /* Both sides are byte copies of one zeroed struct, padding included. */
        if (i < LESSER(count, scheduler->gpu_count) &&
            memcmp((const char *)&gpus[i], (char *)&scheduler->gpus[i], sizeof(*gpus)) == 0)
            continue;
        changed = true;
        if (i < scheduler->gpu_count)
            retire_gpu(scheduler, i);
        if (i >= count) {
            log_warn("GPU %u (%s) is gone", i, scheduler->gpus[i].device);
            continue;
        }
        memcpy(&scheduler->gpus[i], &gpus[i], sizeof(*gpus));
        if (!scheduler->pass.rewound)
            log_message(news_level(&scheduler->env), "GPU %u is %s%s%s, driver %s", i,
                        gpus[i].identity.model, *gpus[i].identity.model ? " at " : "",
                        gpus[i].device, gpus[i].driver_name);
    }
    scheduler->gpu_count = count;
    if (changed)
        ensure_registry_tasks(scheduler);
}

static void follow_instances(struct scheduler *scheduler, const struct task *parent)
{
    const struct instance *instances = parent->report.instances.items;
    size_t count = parent->report.instances.count;

    for (struct task *task = parent->next; task; task = task->next) {
        bool wanted = task->parent != parent;

        for (size_t i = 0; i < count && !wanted; i++)
            wanted = instances[i].collector == task->collector &&
                     strcmp(instances[i].name, task->instance) == 0;
        if (!wanted)
            retire(scheduler, task);
    }
    for (size_t i = 0; i < count; i++)
        ensure_task(scheduler, instances[i].collector, parent, parent->env.gpu, instances[i].name);
}

int scheduler_init(struct scheduler *scheduler, const struct monitor_plan *plan)
{
    scheduler->env = plan->env;
    scheduler->collectors = plan->collectors ? plan->collectors : collector_registry;
    scheduler->publish = plan->publish;
    scheduler->context = plan->context;
    scheduler->grid.origin_ns = NOT_STARTED;
    scheduler->aggregate.store.step = plan->stepwise;
    int result = aggregate_init(&scheduler->aggregate);
    return result < 0 ? result : scheduler_restart(scheduler, plan->env.settings);
}

void scheduler_release(struct scheduler *scheduler)
{
    aggregate_release(&scheduler->aggregate);
    report_release(&scheduler->status);
    shared_settings_release(scheduler->settings);
    kernel_free(scheduler->env.kernel);
}

/* The next pass starts a new grid, and the time that has passed is carried over. */
static void retire_all(struct scheduler *scheduler)
{
    for (struct task *task = scheduler->tasks; task; task = task->next)
        if (!task->retired)
            retire(scheduler, task);
    for (unsigned i = 0; i < scheduler->gpu_count; i++)
        retire_gpu(scheduler, i);
    scheduler->gpu_count = 0;
    if (scheduler->grid.origin_ns != NOT_STARTED) {
        int64_t interval_ns = is_stepwise(scheduler) ? 1 : scheduler->grid.interval_ns;
        int64_t elapsed_ns = moment_at(scheduler, scheduler->pass.time_ns).elapsed_ns;

        scheduler->earlier_ns = (elapsed_ns + interval_ns / 2) / interval_ns * interval_ns;
        scheduler->earlier_ns =
            GREATER(scheduler->earlier_ns, scheduler->aggregate.metrics->header.elapsed_ns);
    }
    scheduler->grid.origin_ns = NOT_STARTED;
    scheduler->publish_due_ns = INT64_MAX;
}

int scheduler_restart(struct scheduler *scheduler, const struct settings *settings)
{
    struct shared_settings *shared = settings ? malloc(sizeof(*shared)) : NULL;

    if (settings && !shared)
        return -ENOMEM;
    if (scheduler->aggregate.metrics)
        retire_all(scheduler);
    if (!settings) {
        scheduler->publish = NULL;
        return 0;
    }
    shared->users = 1;
    shared->settings = *settings;
    shared_settings_release(scheduler->settings);
    scheduler->settings = shared;
    scheduler->grid.interval_ns = settings->sampling_interval;
    aggregate_configure(&scheduler->aggregate, settings);
    return 0;
}

void scheduler_begin_pass(struct scheduler *scheduler, const struct pass *pass)
{
    struct kernel *kernel = scheduler->env.kernel;
    const struct timeline *timeline = scheduler->env.timeline;

    if (pass->rewound)
        retire_all(scheduler);
    if (pass->rewound && timeline && timeline->rewind)
        timeline->rewind(timeline->context, scheduler->pass.time_ns - pass->time_ns);
    scheduler->pass = *pass;
    if (!scheduler->publish)
        return;
    if (scheduler->grid.origin_ns == NOT_STARTED) {
        scheduler->grid.origin_ns = scheduler->publish_due_ns = pass->time_ns;
        scheduler->tasks_missing = true;
    } else if (pass->forced && is_stepwise(scheduler) && !scheduler->env.replay) {
        scheduler->earlier_ns = moment_at(scheduler, pass->time_ns).elapsed_ns;
        scheduler->grid.origin_ns = pass->time_ns;
    }
    if (scheduler->tasks_missing)
        ensure_registry_tasks(scheduler);
    for (struct task *task = scheduler->tasks; task && pass->forced; task = task->next)
        task->due_ns = LESSER(task->due_ns, pass->time_ns);
    if (kernel->begin_pass)
        kernel->begin_pass(kernel, pass);
}

struct task *scheduler_due_task(const struct scheduler *scheduler)
{
    for (struct task *task = scheduler->tasks; task; task = task->next)
        if (task->due_ns <= scheduler->pass.time_ns && !task->own_thread)
            return task;
    return NULL;
}

static bool pass_is_published(const struct scheduler *scheduler)
{
    return scheduler->grid.origin_ns != NOT_STARTED &&
           (scheduler->pass.forced || scheduler->pass.time_ns >= scheduler->publish_due_ns);
}

enum task_work scheduler_begin_task(struct scheduler *scheduler, struct task *task)
{
    const struct grid *grid = &scheduler->grid;

    task->running = true;
    task->started_ns = kernel_now(scheduler->env.kernel);
    if (task->retired)
        return WORK_CLOSE;
    if (!task->own_thread)
        return pass_is_published(scheduler) || !task->is_open ? WORK_SAMPLE : WORK_EXTRA_SAMPLE;
    /* With a thread of its own, it may run before or after the pass that it belongs to. */
    bool on_tick = grid_next(grid, grid->interval_ns, task->due_ns - 1) <= task->started_ns;
    return on_tick || scheduler->pass.forced || !task->is_open ? WORK_SAMPLE : WORK_EXTRA_SAMPLE;
}

void scheduler_do_task(struct task *task, enum task_work work)
{
    if (work == WORK_CLOSE)
        task_close(task);
    else
        task_sample(task, work == WORK_SAMPLE);
}

static void remove_task(struct scheduler *scheduler, struct task *task)
{
    struct task **link = &scheduler->tasks;

    while (*link != task)
        link = &(*link)->next;
    *link = task->next;
    task_free(task);
}

bool scheduler_end_task(struct scheduler *scheduler, struct task *task, enum task_work work)
{
    const struct grid *grid = &scheduler->grid;
    struct report *report = &task->report;
    int64_t now_ns = kernel_now(scheduler->env.kernel);

    task->running = task->stuck = false;
    if (work == WORK_CLOSE) {
        remove_task(scheduler, task);
        return false;
    }
    if (task->retired)
        return true;
    task_conclude(task, grid, now_ns);
    if (task->failed) {
        task->feed.stamp++;
        return true;
    }
    struct moment moment = moment_at(scheduler, now_ns);
    /* However long the pass takes, its samples go into the same bucket of a window. */
    if (!task->own_thread)
        moment.elapsed_ns = moment_at(scheduler, scheduler->pass.time_ns).elapsed_ns;
    /* A pass that runs past the next tick must not leave that step without this task. */
    if (is_stepwise(scheduler) && !scheduler->env.replay && !task->own_thread &&
        task->collector->min_period_ns <= grid->interval_ns)
        task->due_ns =
            LESSER(task->due_ns, grid_next(grid, grid->interval_ns, scheduler->pass.time_ns));
    aggregate_take(&scheduler->aggregate, &task->feed, report, moment);
    if (report->has_gpus)
        follow_gpus(scheduler, report->gpus.items, (unsigned)report->gpus.count);
    if (!report->unchanged)
        follow_instances(scheduler, task);
    return true;
}

static void withdraw_stuck_tasks(struct scheduler *scheduler, int64_t now_ns)
{
    for (struct task *task = scheduler->tasks; task; task = task->next)
        if (!task->stuck && !task->retired && task_is_stuck(task, now_ns))
            task_note_stuck(task, now_ns);
}

static void publish(struct scheduler *scheduler)
{
    struct aggregate *aggregate = &scheduler->aggregate;
    struct moment moment = moment_at(scheduler, scheduler->pass.time_ns);
    int64_t now_ns = kernel_now(scheduler->env.kernel);
    int64_t late_ns = scheduler->pass.time_ns - scheduler->publish_due_ns;

    withdraw_stuck_tasks(scheduler, now_ns);
    aggregate_settle(aggregate, moment);
    report_begin(&scheduler->status, true);
    status_report(scheduler, &scheduler->status, now_ns);
    aggregate_take(aggregate, &scheduler->status_feed, &scheduler->status, moment);
    aggregate_publish(aggregate, moment);
    aggregate->metrics->header.missed_ticks =
        (uint32_t)(GREATER(late_ns, 0) / scheduler->grid.interval_ns);
    aggregate->metrics->header.flushed = scheduler->pass.forced;
    scheduler->publish(scheduler->context, aggregate->metrics, aggregate->private_rows);
}

int64_t scheduler_end_pass(struct scheduler *scheduler)
{
    const struct grid *grid = &scheduler->grid;

    if (pass_is_published(scheduler)) {
        /* A replay's new baselines would only show as a gap in every series. */
        if (!scheduler->pass.rewound)
            publish(scheduler);
        store_next_step(&scheduler->aggregate.store);
        scheduler->publish_due_ns = grid_next(grid, grid->interval_ns, scheduler->pass.time_ns);
    }
    int64_t next_ns = scheduler->publish_due_ns;
    if (grid->origin_ns == NOT_STARTED && scheduler->publish)
        next_ns = NOT_STARTED;
    for (const struct task *task = scheduler->tasks; task; task = task->next)
        if (!task->own_thread)
            next_ns = LESSER(next_ns, task->due_ns);
    return next_ns;
}
