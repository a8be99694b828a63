/* The real threads and clock, with a collector that blocks. */
#include "tests/unit/support/rig.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/log.h"

#define PATIENCE (30 * SECOND)

/* Collectors have no other way to a test than through their kernel, which here is the real one. */
static struct {
    atomic_bool block, blocked;
    atomic_int open_tasks;
    pthread_mutex_t lock;
    struct snapshot latest;
} world = {.lock = PTHREAD_MUTEX_INITIALIZER};

static int open_task(void *state, const struct environment *env, struct report *report)
{
    (void)state, (void)env, (void)report;
    world.open_tasks++;
    return 0;
}

static void close_task(void *state, const struct environment *env)
{
    (void)state, (void)env;
    world.open_tasks--;
}

static int sample_blocker(void *state, const struct environment *env, struct report *report)
{
    (void)state, (void)env;
    for (; world.block; (void)usleep(1000))
        world.blocked = true;
    world.blocked = false;
    report_level(report, METRIC_PROCESS_THREADS, NO_LABELS, 1);
    return 0;
}

static int sample_counter(void *state, const struct environment *env, struct report *report)
{
    (void)state, (void)env;
    report_increase(report, METRIC_PROCESS_CPU, NO_LABELS, 1);
    return 0;
}

static const struct collector blocker = {
    .id = COLLECTOR_SENSORS, .open = open_task, .sample = sample_blocker, .close = close_task};
static const struct collector slow_by_nature = {.id = COLLECTOR_SENSORS,
                                                .may_block = true,
                                                .open = open_task,
                                                .sample = sample_blocker,
                                                .close = close_task};
static const struct collector counter = {
    .id = COLLECTOR_SYSTEM, .open = open_task, .sample = sample_counter, .close = close_task};

static void keep(void *context, const struct snapshot *metrics, const struct snapshot *private_rows)
{
    (void)context, (void)private_rows;
    (void)pthread_mutex_lock(&world.lock);
    snapshot_copy(&world.latest, metrics);
    (void)pthread_mutex_unlock(&world.lock);
}

/* -1 if absent. */
static double value(enum metric metric, const char *const *labels)
{
    (void)pthread_mutex_lock(&world.lock);
    const double *found = snapshot_find(&world.latest, metric, labels);
    double result = found ? *found : -1;
    (void)pthread_mutex_unlock(&world.lock);
    return result;
}

#define WAIT_FOR(condition)                                                                        \
    for (int64_t end_ns = clock_ns(CLOCK_MONOTONIC) + PATIENCE; !(condition); (void)usleep(2000))  \
    assert_true(clock_ns(CLOCK_MONOTONIC) < end_ns)

static struct monitor *start(const struct collector *const *collectors, int64_t interval_ns)
{
    struct settings settings;
    struct monitor_plan plan = {{.settings = &settings}, collectors, .publish = keep};
    struct monitor *monitor;

    log_configure(LOG_LEVEL_ERROR, false);
    settings_set_defaults(&settings);
    settings.sampling_interval = interval_ns;
    world.latest.header = (struct snapshot_header){0};
    assert_int_equal(live_kernel_new("/", &plan.env.kernel), 0);
    assert_int_equal(monitor_new(&plan, &monitor), 0);
    assert_int_equal(monitor_start(monitor), 0);
    return monitor;
}

static void block_and_release(const struct collector *culprit)
{
    const struct collector *const collectors[] = {culprit, &counter, NULL};
    struct monitor *monitor = start(collectors, 10 * MILLISECOND);

    WAIT_FOR(value(METRIC_PROCESS_THREADS, NO_LABELS) == 1);
    world.block = true;
    WAIT_FOR(value(METRIC_COLLECTOR_PROBLEM, LABELS("sensors", "stuck")) == 1);
    assert_true(value(METRIC_PROCESS_THREADS, NO_LABELS) < 0);
    assert_true(value(METRIC_COLLECTOR_UP, LABELS("sensors")) == 0);
    double before = value(METRIC_PROCESS_CPU, NO_LABELS);
    WAIT_FOR(value(METRIC_PROCESS_CPU, NO_LABELS) >= before + 10);

    world.block = false;
    WAIT_FOR(value(METRIC_PROCESS_THREADS, NO_LABELS) == 1);
    assert_true(value(METRIC_COLLECTOR_UP, LABELS("sensors")) == 1);
    before = value(METRIC_PROCESS_CPU, NO_LABELS);
    WAIT_FOR(value(METRIC_PROCESS_CPU, NO_LABELS) >= before + 20);
    assert_true(value(METRIC_COLLECTOR_ERRORS, LABELS("sensors")) == 1);
    monitor_free(monitor);
    WAIT_FOR(world.open_tasks == 0);
}

static void a_stuck_collector_loses_only_itself(void **state)
{
    (void)state;
    block_and_release(&blocker);
}

static void so_does_one_with_its_own_thread(void **state)
{
    (void)state;
    block_and_release(&slow_by_nature);
}

static void stopping_closes_the_others_and_leaves_the_stuck_one(void **state)
{
    static const struct collector *const collectors[] = {&blocker, &counter, NULL};
    struct monitor *monitor = start(collectors, 10 * MILLISECOND);

    (void)state;
    world.block = true;
    WAIT_FOR(world.blocked);
    monitor_free(monitor);
    WAIT_FOR(world.open_tasks == 1);
    world.block = false;
    WAIT_FOR(world.open_tasks == 0);
}

static void a_flush_samples_everything_once(void **state)
{
    const struct collector *const collectors[] = {&slow_by_nature, &counter, NULL};
    struct monitor *monitor = start(collectors, 3600 * SECOND);

    (void)state;
    for (int flushes = 1; flushes <= 50; flushes++) {
        monitor_flush(monitor);
        assert_true(value(METRIC_PROCESS_CPU, NO_LABELS) == flushes + 1);
    }
    assert_true(value(METRIC_PROCESS_THREADS, NO_LABELS) == 1);
    monitor_free(monitor);
    WAIT_FOR(world.open_tasks == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stuck_collector_loses_only_itself),
        cmocka_unit_test(so_does_one_with_its_own_thread),
        cmocka_unit_test(stopping_closes_the_others_and_leaves_the_stuck_one),
        cmocka_unit_test(a_flush_samples_everything_once),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
