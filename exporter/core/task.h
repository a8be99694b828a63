/* One running collector: its life from open to close, and when it is next due. */
#pragma once

#include "collectors/collector.h"
#include "common/log.h"
#include "exporter/core/aggregate.h"

_Static_assert(PROBLEM_COUNT <= 64, "a set of problems is a uint64_t");
#define PROBLEM_BIT(problem) (UINT64_C(1) << (problem))

/* Tasks keep the settings that they started with, even one that is stuck past a reload. */
struct shared_settings {
    unsigned users;
    struct settings settings;
};

/* The ticks that all tasks share. */
struct grid {
    int64_t origin_ns, interval_ns;
};

struct task_problem {
    enum problem problem;
    char detail[PROBLEM_DETAIL_SIZE];
};

struct task {
    struct task *next;
    const struct task *parent; /* the task that reported it, if any */
    const struct collector *collector;
    struct shared_settings *settings;
    struct environment env;
    struct gpu gpu;

    /* Only the thread that runs the task touches these while it runs. */
    void *state;
    bool is_open;
    int result;
    struct report report;

    bool running, retired;
    int64_t due_ns, started_ns;
    int64_t created_ns, succeeded_ns, duration_ns, pause_ns;
    bool has_run, gave_data, failed, broken, stuck;
    unsigned new_errors;
    struct task_problem *problems; /* a copy, since the report may be in use */
    size_t problem_count;
    uint64_t logged;
    int64_t logged_ns;
    struct feed feed;

    /* For threads.c. */
    bool own_thread;
    unsigned quick_runs, quick_runs_needed;

    char instance[];
};

struct task *task_new(const struct collector *collector, const struct environment *env,
                      struct shared_settings *settings, const struct gpu *gpu,
                      const char *instance);
void task_free(struct task *task);
void shared_settings_release(struct shared_settings *settings);

/* These two call into the collector, and so may block. Hold no lock. */
void task_sample(struct task *task, bool published);
void task_close(struct task *task);

/* After task_sample(): notes its outcome and problems, and sets when it is next due. */
void task_conclude(struct task *task, const struct grid *grid, int64_t now_ns);
/* Whether it has been in one call for so long that its values can no longer be served. */
bool task_is_stuck(const struct task *task, int64_t now_ns);
/* Withdraws its series. */
void task_note_stuck(struct task *task, int64_t now_ns);

/* What a board has or lacks belongs in the service's log, and would be noise from a command. */
static inline enum log_level news_level(const struct environment *env)
{
    return env->service ? LOG_LEVEL_INFO : LOG_LEVEL_DEBUG;
}

/* The first tick after this time, on a grid with this period. */
int64_t grid_next(const struct grid *grid, int64_t period_ns, int64_t after_ns);
