/*
 * The threads. Waking a thread costs more than most collectors do, so one thread, the leader, runs
 * all that are quick and then publishes. A guard sleeps on a timer that the leader keeps pushing
 * back. If a collector blocks, the timer runs out: the guard leaves that thread to the collector
 * and starts a new leader, which finishes the pass. A collector that is quick again rejoins.
 */
#include "exporter/core/monitor.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "common/thread.h"
#include "exporter/core/scheduler.h"

#define GRACE (200 * MILLISECOND)
#define FLUSH_PATIENCE (1500 * MILLISECOND)
#define STOP_PATIENCE (500 * MILLISECOND)
#define QUICK_RUNS_TO_REJOIN 4

struct monitor {
    pthread_mutex_t lock;
    pthread_cond_t wake;     /* sampling threads wait on this */
    pthread_cond_t progress; /* and those who wait for them on this */
    struct scheduler scheduler;
    unsigned users; /* the owner and each thread; the last frees it */
    bool started, stopping, in_pass;
    unsigned flushes_asked, flushes_begun, flushes_done;
    int64_t next_pass_ns; /* on the real clock */

    unsigned leader; /* counts the leaders that there have been */
    struct task *leading_task;
    int guard_timer;
    int64_t guard_ns;

    struct pass replayed; /* a replay's next pass */
    bool has_replayed;
};

struct assignment {
    struct monitor *monitor;
    struct task *task;
};

static int64_t real_now(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

static bool is_replay(const struct monitor *monitor)
{
    return monitor->scheduler.env.kernel->next_pass != NULL;
}

static void wait_until(struct monitor *monitor, pthread_cond_t *condition, int64_t deadline_ns)
{
    /* The bound keeps a 32-bit time_t from overflowing. */
    struct timespec deadline = to_timespec(LESSER(deadline_ns, INT32_MAX * SECOND));

    (void)pthread_cond_timedwait(condition, &monitor->lock, &deadline);
}

static void unlock_and_leave(struct monitor *monitor)
{
    bool last = --monitor->users == 0;

    (void)pthread_cond_broadcast(&monitor->progress);
    (void)pthread_mutex_unlock(&monitor->lock);
    if (!last)
        return;
    scheduler_release(&monitor->scheduler);
    if (monitor->guard_timer >= 0)
        (void)close(monitor->guard_timer);
    (void)pthread_cond_destroy(&monitor->wake);
    (void)pthread_cond_destroy(&monitor->progress);
    (void)pthread_mutex_destroy(&monitor->lock);
    free(monitor);
}

static int start_thread(struct monitor *monitor, void *(*body)(void *), void *argument)
{
    int result = thread_start(body, argument);

    monitor->users += result == 0;
    return result;
}

static void set_guard(struct monitor *monitor, int64_t at_ns)
{
    struct itimerspec timer = {.it_value = to_timespec(at_ns)};

    monitor->guard_ns = at_ns;
    (void)timerfd_settime(monitor->guard_timer, TFD_TIMER_ABSTIME, &timer, NULL);
}

/* Returns false if the task has ended. */
static bool run_task(struct monitor *monitor, struct task *task)
{
    enum task_work work = scheduler_begin_task(&monitor->scheduler, task);

    (void)pthread_mutex_unlock(&monitor->lock);
    scheduler_do_task(task, work);
    (void)pthread_mutex_lock(&monitor->lock);
    if (monitor->leading_task == task)
        monitor->leading_task = NULL;
    bool alive = scheduler_end_task(&monitor->scheduler, task, work);
    (void)pthread_cond_broadcast(&monitor->progress);
    return alive;
}

static void serve_one_task(struct monitor *monitor, struct task *task)
{
    while (task->quick_runs < task->quick_runs_needed || task->collector->may_block ||
           task->retired) {
        if (task->due_ns > real_now()) {
            wait_until(monitor, &monitor->wake, task->due_ns);
            continue;
        }
        if (!run_task(monitor, task))
            return;
        task->quick_runs = task->duration_ns < GRACE / 4 ? task->quick_runs + 1 : 0;
        /* The leader may have to look after tasks that this one has started. */
        if (scheduler_due_task(&monitor->scheduler)) {
            monitor->next_pass_ns = 0;
            (void)pthread_cond_broadcast(&monitor->wake);
        }
    }
    task->own_thread = false;
    monitor->next_pass_ns = LESSER(monitor->next_pass_ns, task->due_ns);
    (void)pthread_cond_broadcast(&monitor->wake);
}

static void *own_thread(void *argument)
{
    struct assignment assignment = *(struct assignment *)argument;

    free(argument);
    (void)pthread_mutex_lock(&assignment.monitor->lock);
    serve_one_task(assignment.monitor, assignment.task);
    unlock_and_leave(assignment.monitor);
    return NULL;
}

static bool hand_to_own_thread(struct monitor *monitor, struct task *task)
{
    struct assignment *assignment = malloc(sizeof(*assignment));

    if (!assignment)
        return false;
    *assignment = (struct assignment){monitor, task};
    task->own_thread = start_thread(monitor, own_thread, assignment) == 0;
    if (!task->own_thread)
        free(assignment);
    return task->own_thread;
}

static void begin_pass(struct monitor *monitor)
{
    struct kernel *kernel = monitor->scheduler.env.kernel;
    struct pass pass = {.time_ns = kernel_now(kernel),
                        .forced = monitor->flushes_begun != monitor->flushes_asked};

    monitor->flushes_begun = monitor->flushes_asked;
    if (is_replay(monitor) && !monitor->stopping) {
        if (!monitor->has_replayed)
            kernel->next_pass(kernel, &monitor->replayed);
        monitor->has_replayed = true;
        pass = monitor->replayed;
    }
    scheduler_begin_pass(&monitor->scheduler, &pass);
    monitor->in_pass = true;
    if (pass.forced)
        (void)pthread_cond_broadcast(&monitor->wake);
}

/* A replay keeps the recorded distance between passes, but does not hurry after a delay. */
static int64_t pace_replay(struct monitor *monitor)
{
    struct kernel *kernel = monitor->scheduler.env.kernel;
    int64_t previous_ns = monitor->replayed.time_ns;
    int64_t began_ns = GREATER(monitor->next_pass_ns, real_now() - GRACE);

    kernel->next_pass(kernel, &monitor->replayed);
    return began_ns + (monitor->replayed.rewound ? 0 : monitor->replayed.time_ns - previous_ns);
}

static int64_t end_pass(struct monitor *monitor)
{
    int64_t next_ns = scheduler_end_pass(&monitor->scheduler);

    monitor->in_pass = false;
    monitor->flushes_done = monitor->flushes_begun;
    (void)pthread_cond_broadcast(&monitor->progress);
    return is_replay(monitor) && !monitor->stopping ? pace_replay(monitor) : next_ns;
}

/* Whether a forced pass should still wait for a task on another thread. */
static bool others_are_at_work(const struct monitor *monitor)
{
    const struct scheduler *scheduler = &monitor->scheduler;

    if (!scheduler->pass.forced || monitor->stopping ||
        real_now() >= scheduler->pass.time_ns + FLUSH_PATIENCE)
        return false;
    for (const struct task *task = scheduler->tasks; task; task = task->next)
        if (task->own_thread && !task->stuck && task->due_ns <= scheduler->pass.time_ns)
            return true;
    return false;
}

/* Returns false if this thread stopped being the leader meanwhile. */
static bool lead_task(struct monitor *monitor, struct task *task)
{
    unsigned leader = monitor->leader;

    if (!is_replay(monitor) && task->collector->may_block && !task->retired &&
        hand_to_own_thread(monitor, task))
        return true;
    monitor->leading_task = task;
    bool alive = run_task(monitor, task);
    if (monitor->leader == leader)
        return true;
    if (alive)
        serve_one_task(monitor, task);
    return false;
}

static void lead(struct monitor *monitor)
{
    struct scheduler *scheduler = &monitor->scheduler;

    for (;;) {
        struct task *task = monitor->in_pass ? scheduler_due_task(scheduler) : NULL;
        bool flush = monitor->flushes_begun != monitor->flushes_asked && !is_replay(monitor);

        if (task) {
            if (!lead_task(monitor, task))
                return;
        } else if (monitor->in_pass && others_are_at_work(monitor)) {
            wait_until(monitor, &monitor->progress, scheduler->pass.time_ns + FLUSH_PATIENCE);
        } else if (monitor->in_pass) {
            monitor->next_pass_ns = end_pass(monitor);
            if (monitor->stopping)
                return;
            /* At short intervals, moving the timer for every pass would double their cost. */
            if (!is_replay(monitor) && monitor->guard_ns < monitor->next_pass_ns + GRACE / 2)
                set_guard(monitor, monitor->next_pass_ns + GRACE);
        } else if (flush || monitor->stopping || monitor->next_pass_ns <= real_now()) {
            if (!is_replay(monitor) && (flush || monitor->stopping))
                set_guard(monitor, real_now() + GRACE);
            begin_pass(monitor);
        } else {
            wait_until(monitor, &monitor->wake, monitor->next_pass_ns);
        }
    }
}

static void *leader_thread(void *argument)
{
    struct monitor *monitor = argument;

    (void)pthread_mutex_lock(&monitor->lock);
    lead(monitor);
    if (monitor->stopping && !monitor->in_pass && !is_replay(monitor))
        set_guard(monitor, 1);
    unlock_and_leave(monitor);
    return NULL;
}

static void check_on_leader(struct monitor *monitor)
{
    struct task *task = monitor->leading_task;
    int64_t now_ns = real_now();

    if (task && now_ns < task->started_ns + GRACE) {
        set_guard(monitor, task->started_ns + GRACE);
        return;
    }
    if (task && start_thread(monitor, leader_thread, monitor) == 0) {
        monitor->leader++;
        monitor->leading_task = NULL;
        task->own_thread = true;
        task->quick_runs = 0;
        /* One that blocks again and again costs the others less and less. */
        task->quick_runs_needed =
            LESSER(GREATER(2 * task->quick_runs_needed, QUICK_RUNS_TO_REJOIN), 1024);
    }
    set_guard(monitor, GREATER(now_ns, monitor->in_pass ? 0 : monitor->next_pass_ns) + GRACE);
}

static void *guard_thread(void *argument)
{
    struct monitor *monitor = argument;

    for (;;) {
        uint64_t expiries;
        bool expired = read(monitor->guard_timer, &expiries, sizeof(expiries)) > 0;

        (void)pthread_mutex_lock(&monitor->lock);
        if (monitor->stopping && !monitor->in_pass && !scheduler_due_task(&monitor->scheduler))
            break;
        if (expired)
            check_on_leader(monitor);
        (void)pthread_mutex_unlock(&monitor->lock);
    }
    unlock_and_leave(monitor);
    return NULL;
}

int monitor_new(const struct monitor_plan *plan, struct monitor **monitor)
{
    struct monitor *made = calloc(1, sizeof(*made));
    pthread_condattr_t attributes;

    if (!made) {
        kernel_free(plan->env.kernel);
        return -ENOMEM;
    }
    (void)pthread_mutex_init(&made->lock, NULL);
    (void)pthread_condattr_init(&attributes);
    (void)pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    (void)pthread_cond_init(&made->wake, &attributes);
    (void)pthread_cond_init(&made->progress, &attributes);
    (void)pthread_condattr_destroy(&attributes);
    made->users = 1;
    made->guard_timer = -1;
    int result = scheduler_init(&made->scheduler, plan);
    if (result < 0)
        monitor_free(made);
    else
        *monitor = made;
    return result;
}

static void flush_locked(struct monitor *monitor)
{
    unsigned flush = ++monitor->flushes_asked;

    (void)pthread_cond_broadcast(&monitor->wake);
    while ((int)(monitor->flushes_done - flush) < 0)
        (void)pthread_cond_wait(&monitor->progress, &monitor->lock);
}

static int start_threads(struct monitor *monitor)
{
    int result = 0;

    if (!is_replay(monitor)) {
        monitor->guard_timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
        result = monitor->guard_timer < 0 ? -errno : start_thread(monitor, guard_thread, monitor);
    }
    return result < 0 ? result : start_thread(monitor, leader_thread, monitor);
}

int monitor_start(struct monitor *monitor)
{
    (void)pthread_mutex_lock(&monitor->lock);
    monitor->next_pass_ns = real_now();
    int result = start_threads(monitor);
    monitor->started = result == 0;
    if (monitor->started)
        flush_locked(monitor);
    (void)pthread_mutex_unlock(&monitor->lock);
    return result;
}

static int64_t step_locked(struct monitor *monitor)
{
    begin_pass(monitor);
    for (struct task *task; (task = scheduler_due_task(&monitor->scheduler));)
        (void)run_task(monitor, task);
    return monitor->next_pass_ns = end_pass(monitor);
}

int64_t monitor_step(struct monitor *monitor)
{
    (void)pthread_mutex_lock(&monitor->lock);
    int64_t next_ns = step_locked(monitor);
    (void)pthread_mutex_unlock(&monitor->lock);
    return next_ns;
}

/* A replay has only the recorded passes, so the nearest one has to do. */
static void await_near_pass(struct monitor *monitor)
{
    int64_t near_ns = real_now() + monitor->scheduler.grid.interval_ns / 2;
    /* On a machine that cannot keep up with the capture, a pass is always near. */
    int64_t give_up_ns = real_now() + 2 * GRACE;

    while (real_now() < give_up_ns &&
           (monitor->in_pass || monitor->next_pass_ns <= LESSER(near_ns, real_now() + GRACE)))
        (void)pthread_cond_wait(&monitor->progress, &monitor->lock);
}

void monitor_flush(struct monitor *monitor)
{
    (void)pthread_mutex_lock(&monitor->lock);
    if (!monitor->started) {
        monitor->flushes_asked++;
        (void)step_locked(monitor);
    } else if (is_replay(monitor)) {
        await_near_pass(monitor);
    } else {
        flush_locked(monitor);
    }
    (void)pthread_mutex_unlock(&monitor->lock);
}

int monitor_reconfigure(struct monitor *monitor, const struct settings *settings)
{
    /* What was counted since the last tick would otherwise be lost. */
    monitor_flush(monitor);
    (void)pthread_mutex_lock(&monitor->lock);
    int result = scheduler_restart(&monitor->scheduler, settings);
    (void)pthread_mutex_unlock(&monitor->lock);
    monitor_flush(monitor);
    return result;
}

void monitor_free(struct monitor *monitor)
{
    if (!monitor)
        return;
    (void)pthread_mutex_lock(&monitor->lock);
    monitor->stopping = true;
    (void)scheduler_restart(&monitor->scheduler, NULL);
    if (!monitor->started)
        (void)step_locked(monitor);
    if (!monitor->started && monitor->guard_timer >= 0)
        set_guard(monitor, 1);
    (void)pthread_cond_broadcast(&monitor->wake);
    int64_t deadline_ns = real_now() + STOP_PATIENCE;
    while (monitor->users > 1 && real_now() < deadline_ns)
        wait_until(monitor, &monitor->progress, deadline_ns);
    unlock_and_leave(monitor);
}
