/* Which tasks exist, and what happens in a pass. It knows nothing of threads or locks. */
#pragma once

#include "collectors/kernel/backend.h"
#include "exporter/core/monitor.h"
#include "exporter/core/task.h"

struct scheduler {
    struct environment env;
    struct shared_settings *settings;
    const struct collector *const *collectors;
    publisher *publish; /* NULL once stopping */
    void *context;

    struct task *tasks;
    bool tasks_missing; /* memory ran out while making them */
    struct gpu gpus[MAX_GPUS];
    unsigned gpu_count;

    struct grid grid;
    int64_t earlier_ns; /* the time that passed before the grid's origin */
    int64_t publish_due_ns;
    struct pass pass;

    struct aggregate aggregate;
    struct report status;
    struct feed status_feed;
};

bool collector_is_on(const struct settings *settings, enum collector_id id);

/* It starts zeroed. Release it only when it has no tasks. */
int scheduler_init(struct scheduler *scheduler, const struct monitor_plan *plan);
void scheduler_release(struct scheduler *scheduler);
/* Retires every task. With settings, the next pass starts new ones; with NULL none does. */
int scheduler_restart(struct scheduler *scheduler, const struct settings *settings);

void scheduler_begin_pass(struct scheduler *scheduler, const struct pass *pass);
/* The next task of this pass that has no thread of its own. */
struct task *scheduler_due_task(const struct scheduler *scheduler);
/* Publishes if the pass was on a tick or forced. Returns when the next pass is due. */
int64_t scheduler_end_pass(struct scheduler *scheduler);

/* Running a task has three steps, so that the middle one can go without the lock. */
enum task_work {
    WORK_SAMPLE,
    WORK_EXTRA_SAMPLE,
    WORK_CLOSE
};
enum task_work scheduler_begin_task(struct scheduler *scheduler, struct task *task);
void scheduler_do_task(struct task *task, enum task_work work);
/* Returns false if that was the end of the task, which is then freed. */
bool scheduler_end_task(struct scheduler *scheduler, struct task *task, enum task_work work);
