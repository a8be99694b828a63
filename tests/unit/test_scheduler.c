/* Timing, retries, status, totals and the limit on series, on the simulated clock. */
#include "tests/unit/support/rig.h"

#include <errno.h>
#include <math.h>

#include "common/text.h"

struct world {
    struct rig *rig;
    int error;
    unsigned opens, samples, closes, published;
    void (*say)(struct world *world, struct report *report);
    double number;
};

static struct world *world_of(const struct environment *env)
{
    return ((struct rig *)env->kernel)->context;
}

static int open_pretender(void *state, const struct environment *env, struct report *report)
{
    (void)state;
    (void)report;
    world_of(env)->opens++;
    return 0;
}

static int sample(void *state, const struct environment *env, struct report *report)
{
    struct world *world = world_of(env);

    (void)state;
    world->samples++;
    world->published += report_is_published(report);
    report_increase(report, METRIC_PROCESS_CPU, NO_LABELS, world->number);
    if (world->say)
        world->say(world, report);
    return world->error;
}

static void close_pretender(void *state, const struct environment *env)
{
    (void)state;
    world_of(env)->closes++;
}

static const struct collector pretender = {
    .id = COLLECTOR_SYSTEM, .open = open_pretender, .sample = sample, .close = close_pretender};

static int sample_instance(void *state, const struct environment *env, struct report *report)
{
    (void)state;
    report_level(report, METRIC_BUILD_INFO, LABELS(env->instance, ""), 1);
    return env->instance[0] == 'b' ? -EIO : 0;
}

static const struct collector instance = {.id = COLLECTOR_SYSTEM, .sample = sample_instance};

static int set_up(void **state)
{
    struct world *world = test_calloc(1, sizeof(*world));

    world->rig = rig_new();
    world->rig->context = world;
    rig_start(world->rig, &pretender, NULL);
    *state = world;
    return 0;
}

static int tear_down(void **state)
{
    struct world *world = *state;

    rig_free(world->rig);
    assert_int_equal(world->opens, world->closes);
    test_free(world);
    return 0;
}

static void a_failure_withdraws_series_backs_off_and_recovers(void **state)
{
    struct world *world = *state;
    struct rig *rig = world->rig;

    world->number = 1;
    rig_run(rig, 5 * SECOND);
    world->error = -EIO;
    rig_run(rig, 60 * SECOND);
    assert_false(rig_has(rig, METRIC_PROCESS_CPU, NO_LABELS));
    assert_near(rig_value(rig, METRIC_COLLECTOR_UP, LABELS("system")), 0, 0);
    assert_near(rig_value(rig, METRIC_COLLECTOR_AGE, LABELS("system")), 60, 1e-9);
    assert_near(rig_value(rig, METRIC_COLLECTOR_ERRORS, LABELS("system")), 10, 0);
    assert_true(rig_has_problem(rig, COLLECTOR_SYSTEM, PROBLEM_READ_FAILED));

    world->error = 0;
    world->number = 0;
    rig_run(rig, 8 * SECOND);
    assert_near(rig_value(rig, METRIC_PROCESS_CPU, NO_LABELS), 5, 0);
    assert_near(rig_value(rig, METRIC_COLLECTOR_UP, LABELS("system")), 1, 0);
    assert_false(rig_has_problem(rig, COLLECTOR_SYSTEM, PROBLEM_READ_FAILED));
}

static void a_source_that_the_board_lacks_is_no_fault(void **state)
{
    struct world *world = *state;

    world->error = -ENOENT;
    rig_run(world->rig, 2 * SECOND);
    assert_false(rig_has(world->rig, METRIC_COLLECTOR_UP, LABELS("system")));
    assert_true(rig_has_problem(world->rig, COLLECTOR_SYSTEM, PROBLEM_NOT_PRESENT));
}

static void a_total_never_falls_or_becomes_nan(void **state)
{
    struct world *world = *state;
    const double increases[] = {2, -1, NAN, INFINITY, 3};

    for (size_t i = 0; i < COUNT_OF(increases); i++) {
        world->number = increases[i];
        rig_run(world->rig, SECOND);
    }
    assert_near(rig_value(world->rig, METRIC_PROCESS_CPU, NO_LABELS), 5, 0);
}

static void say_ratio(struct world *world, struct report *report)
{
    report_ratio(report, METRIC_PROCESS_THREADS, NO_LABELS, world->number, 1);
}

static void a_rate_gauge_covers_exactly_the_window(void **state)
{
    struct world *world = *state;

    world->say = say_ratio;
    world->number = 30;
    rig_run(world->rig, 20 * SECOND);
    world->number = 0;
    rig_run(world->rig, 14 * SECOND);
    assert_near(rig_value(world->rig, METRIC_PROCESS_THREADS, NO_LABELS), 2, 1e-9);
    rig_run(world->rig, SECOND);
    assert_near(rig_value(world->rig, METRIC_PROCESS_THREADS, NO_LABELS), 0, 0);
}

static void a_reload_keeps_the_window_of_a_rate_gauge(void **state)
{
    struct world *world = *state;
    struct rig *rig = world->rig;

    world->say = say_ratio;
    world->number = 30;
    rig_run(rig, 20 * SECOND);
    assert_int_equal(monitor_reconfigure(rig->monitor, &rig->settings), 0);
    world->number = 0;
    rig_run(rig, SECOND);
    assert_true(rig_value(rig, METRIC_PROCESS_THREADS, NO_LABELS) > 27);
}

static void say_hurry(struct world *world, struct report *report)
{
    (void)world;
    report_sample_within(report, 300 * MILLISECOND);
}

static void extra_samples_are_not_published(void **state)
{
    struct world *world = *state;

    world->say = say_hurry;
    rig_run(world->rig, SECOND);
    uint32_t tick = world->rig->metrics->header.tick;
    world->samples = world->published = 0;
    rig_run(world->rig, 10 * SECOND);
    assert_int_equal(world->samples, 40);
    assert_int_equal(world->published, 10);
    assert_int_equal(world->rig->metrics->header.tick - tick, 10);
}

static void say_instances(struct world *world, struct report *report)
{
    report_instance(report, &instance, "bad");
    if (world->number > 0)
        report_instance(report, &instance, "good");
}

static void an_instance_fails_alone_and_ends_when_not_reported(void **state)
{
    struct world *world = *state;

    world->say = say_instances;
    world->number = 1;
    rig_run(world->rig, SECOND);
    assert_true(rig_has(world->rig, METRIC_BUILD_INFO, LABELS("good")));
    assert_false(rig_has(world->rig, METRIC_BUILD_INFO, LABELS("bad")));
    world->number = 0;
    rig_run(world->rig, SECOND);
    assert_false(rig_has(world->rig, METRIC_BUILD_INFO, LABELS("good")));
}

static void say_many(struct world *world, struct report *report)
{
    for (int i = 0; i < (int)world->number; i++) {
        char name[32];

        (void)text_format(name, sizeof(name), "%u-%d", world->samples, i);
        report_level(report, METRIC_BUILD_INFO, LABELS(name, ""), 1);
    }
}

static void too_many_series_lose_their_whole_metric(void **state)
{
    struct world *world = *state;

    world->say = say_many;
    world->number = SERIES_BUDGET;
    rig_run(world->rig, 2 * SECOND);
    assert_false(rig_has(world->rig, METRIC_BUILD_INFO, NO_LABELS));
    assert_true(rig_has(world->rig, METRIC_PROCESS_CPU, NO_LABELS));
    assert_true(rig_has_problem(world->rig, COLLECTOR_EXPORTER, PROBLEM_SERIES_LIMIT));

    /* Far more names than the store could hold, if it kept them. */
    world->number = 300;
    rig_run(world->rig, 100 * SECOND);
    assert_true(rig_has(world->rig, METRIC_BUILD_INFO, LABELS("103-299")));
    assert_false(rig_has_problem(world->rig, COLLECTOR_EXPORTER, PROBLEM_SERIES_LIMIT));
}

static void say_broken_names(struct world *world, struct report *report)
{
    (void)world;
    report_increase(report, METRIC_COLLECTOR_ERRORS, LABELS("a\xff"), 1);
    report_increase(report, METRIC_COLLECTOR_ERRORS, LABELS("a\xc3"), 2);
}

static void names_that_are_equal_once_repaired_are_one_series(void **state)
{
    struct world *world = *state;

    world->say = say_broken_names;
    rig_run(world->rig, SECOND);
    assert_near(rig_value(world->rig, METRIC_COLLECTOR_ERRORS, LABELS("a\xef\xbf\xbd")), 3, 0);
}

static void new_settings_restart_collectors_and_keep_totals(void **state)
{
    struct world *world = *state;
    struct rig *rig = world->rig;

    world->number = 1;
    rig_run(rig, 5 * SECOND);
    world->number = 0;
    rig->settings.sampling_interval = 100 * MILLISECOND;
    assert_int_equal(monitor_reconfigure(rig->monitor, &rig->settings), 0);
    rig->next_pass_ns = monitor_step(rig->monitor);
    world->number = 1;
    rig_run(rig, SECOND);
    assert_int_equal(world->opens, 2);
    assert_near(rig_value(rig, METRIC_PROCESS_CPU, NO_LABELS), 15, 0);
    assert_int_equal(rig->metrics->header.elapsed_ns, 6 * SECOND);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(a_failure_withdraws_series_backs_off_and_recovers),
        TEST(a_source_that_the_board_lacks_is_no_fault),
        TEST(a_total_never_falls_or_becomes_nan),
        TEST(a_rate_gauge_covers_exactly_the_window),
        TEST(a_reload_keeps_the_window_of_a_rate_gauge),
        TEST(extra_samples_are_not_published),
        TEST(an_instance_fails_alone_and_ends_when_not_reported),
        TEST(too_many_series_lose_their_whole_metric),
        TEST(names_that_are_equal_once_repaired_are_one_series),
        TEST(new_settings_restart_collectors_and_keep_totals),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
