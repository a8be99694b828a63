/* Busy time from sources that come and go. */
#include "tests/unit/support/rig.h"

#define GPU0 LABELS("0")

struct pretended_source {
    bool on;
    double share, fragment_share;
    int64_t period_ns, last_ns;
};

struct world {
    struct rig *rig;
    struct pretended_source sources[BUSY_SOURCE_COUNT];
    double mean_hertz;
    bool counters, counters_held;
    int64_t last_ns;
};

static void report_source(struct pretended_source *source, enum busy_source id, double scale,
                          int64_t now_ns, struct report *report)
{
    struct busy_span span = {.from_ns = source->last_ns, .to_ns = now_ns};
    double seconds = to_seconds(now_ns - source->last_ns) * scale;

    if (now_ns - source->last_ns < source->period_ns)
        return;
    span.busy[ENGINE_ANY] = source->share * seconds;
    if (source->fragment_share > 0) {
        span.engines = ENGINE_BIT(ENGINE_FRAGMENT);
        span.busy[ENGINE_FRAGMENT] = source->fragment_share * seconds;
    }
    if (source->on && source->last_ns)
        report_busy(report, id, &span);
    source->last_ns = now_ns;
}

static int sample(void *state, const struct environment *env, struct report *report)
{
    struct world *world = ((struct rig *)env->kernel)->context;
    int64_t now_ns = kernel_now(env->kernel);

    (void)state;
    for (enum busy_source id = 0; id < BUSY_SOURCE_COUNT; id++)
        report_source(&world->sources[id], id, id == BUSY_CYCLES ? 400e6 : 1, now_ns, report);
    if (world->mean_hertz > 0)
        report_clock(report, world->mean_hertz, 800e6);
    if (world->counters)
        report_observed(report, world->counters_held ? world->last_ns : now_ns, now_ns);
    world->last_ns = now_ns;
    return 0;
}

static const struct collector pretender = {
    .id = COLLECTOR_JOBS, .drivers = GPU_PANFROST, .sample = sample};

static int set_up(void **state)
{
    struct world *world = test_calloc(1, sizeof(*world));

    world->rig = rig_new();
    world->rig->context = world;
    rig_add_drm_gpu(world->rig, "panfrost");
    rig_start(world->rig, &pretender, NULL);
    *state = world;
    return 0;
}

static int tear_down(void **state)
{
    struct world *world = *state;

    rig_free(world->rig);
    test_free(world);
    return 0;
}

static void turn_on(struct world *world, enum busy_source id, double share)
{
    world->sources[id].on = true;
    world->sources[id].share = share;
}

static void the_best_source_counts_alone(void **state)
{
    struct world *world = *state;

    turn_on(world, BUSY_JOBS, 0.3);
    turn_on(world, BUSY_FDINFO, 0.5);
    rig_run(world->rig, 20 * SECOND);
    assert_near(rig_value(world->rig, METRIC_BUSY_SECONDS, GPU0), 6, 1e-9);
    assert_near(rig_value(world->rig, METRIC_BUSY_RATIO, GPU0), 0.3, 1e-9);
    assert_true(rig_has(world->rig, METRIC_BUSY_SOURCE, LABELS("0", "jobs")));
    assert_false(rig_has(world->rig, METRIC_BUSY_SOURCE, LABELS("0", "fdinfo")));
}

static void a_change_of_source_neither_loses_nor_doubles_time(void **state)
{
    struct world *world = *state;
    double total = 0;

    turn_on(world, BUSY_FDINFO, 0.4);
    world->sources[BUSY_JOBS].share = 0.4;
    world->sources[BUSY_FDINFO].period_ns = 2 * SECOND;
    for (int second = 1; second <= 100; second++) {
        world->sources[BUSY_JOBS].on = second % 20 < 9 || second % 20 == 12;
        rig_run(world->rig, SECOND);
        double now = rig_value(world->rig, METRIC_BUSY_SECONDS, GPU0);

        assert_true(now >= total && now <= 0.4 * second + 1e-9);
        assert_near(rig_value(world->rig, METRIC_BUSY_RATIO, GPU0), 0.4, 1e-9);
        total = now;
    }
    assert_near(total, 40, 1e-9);
}

static void unseen_work_is_absent_and_not_idle(void **state)
{
    struct world *world = *state;

    turn_on(world, BUSY_SUSPENDED, 0);
    rig_run(world->rig, 10 * SECOND);
    assert_near(rig_value(world->rig, METRIC_BUSY_RATIO, GPU0), 0, 0);

    world->sources[BUSY_SUSPENDED].on = false;
    rig_run(world->rig, 4 * SECOND);
    assert_false(rig_has(world->rig, METRIC_BUSY_RATIO, GPU0));
    assert_false(rig_has(world->rig, METRIC_BUSY_SECONDS, GPU0));
    assert_true(rig_has_problem(world->rig, COLLECTOR_GPU, PROBLEM_NO_BUSY_SOURCE));

    turn_on(world, BUSY_JOBS, 0.5);
    rig_run(world->rig, 20 * SECOND);
    assert_near(rig_value(world->rig, METRIC_BUSY_RATIO, GPU0), 0.5, 1e-9);
    assert_near(rig_value(world->rig, METRIC_BUSY_SECONDS, GPU0), 10, 1e-9);
    assert_false(rig_has_problem(world->rig, COLLECTOR_GPU, PROBLEM_NO_BUSY_SOURCE));
}

static void sleep_alone_does_not_vouch_for_short_bursts(void **state)
{
    struct world *world = *state;

    turn_on(world, BUSY_SUSPENDED, 0);
    rig_run(world->rig, 20 * SECOND);
    assert_near(rig_value(world->rig, METRIC_BUSY_SECONDS, GPU0), 0, 0);
    for (int second = 0; second < 100; second++) {
        world->sources[BUSY_SUSPENDED].on = second % 12 != 0;
        rig_run(world->rig, SECOND);
        assert_false(rig_has(world->rig, METRIC_BUSY_RATIO, GPU0));
    }

    rig_run(world->rig, 20 * SECOND);
    assert_near(rig_value(world->rig, METRIC_BUSY_RATIO, GPU0), 0, 0);
    assert_false(rig_has(world->rig, METRIC_BUSY_PEAK, GPU0));
    rig_run(world->rig, 60 * SECOND);
    assert_near(rig_value(world->rig, METRIC_BUSY_PEAK, GPU0), 0, 0);
    assert_false(rig_has(world->rig, METRIC_BUSY_SECONDS, GPU0));
}

static void cycles_need_a_clock(void **state)
{
    struct world *world = *state;

    turn_on(world, BUSY_CYCLES, 0.25);
    rig_run(world->rig, 5 * SECOND);
    assert_false(rig_has(world->rig, METRIC_BUSY_RATIO, GPU0));

    world->mean_hertz = 200e6;
    rig_run(world->rig, 20 * SECOND);
    assert_near(rig_value(world->rig, METRIC_BUSY_RATIO, GPU0), 0.5, 1e-9);
    assert_near(rig_value(world->rig, METRIC_CAPACITY_RATIO, GPU0), 0.125, 1e-9);
}

static void another_source_splits_the_figure_by_engine(void **state)
{
    struct world *world = *state;

    turn_on(world, BUSY_JOBS, 0.4);
    turn_on(world, BUSY_FDINFO, 0.5);
    world->sources[BUSY_FDINFO].fragment_share = 0.25;
    rig_run(world->rig, 10 * SECOND);
    assert_near(rig_value(world->rig, METRIC_ENGINE_RATIO, LABELS("0", "fragment")), 0.2, 1e-9);

    world->sources[BUSY_FDINFO].on = false;
    rig_run(world->rig, 5 * SECOND);
    assert_false(rig_has(world->rig, METRIC_ENGINE_RATIO, GPU0));
    assert_true(rig_has(world->rig, METRIC_BUSY_RATIO, GPU0));
}

static void a_peak_lasts_for_the_peak_window(void **state)
{
    struct world *world = *state;

    for (int phase = 0; phase < 7; phase++) {
        turn_on(world, BUSY_JOBS, 0.9);
        rig_run(world->rig, SECOND);
        turn_on(world, BUSY_JOBS, 0.1);
        rig_run(world->rig, 59 * SECOND);
        assert_near(rig_value(world->rig, METRIC_BUSY_PEAK, GPU0), 0.9, 1e-9);
        rig_run(world->rig, 6 * SECOND);
        assert_near(rig_value(world->rig, METRIC_BUSY_PEAK, GPU0), 0.1, 1e-9);
    }
}

static void an_interval_that_does_not_divide_the_peak_window_hides_no_peak(void **state)
{
    struct world *world = *state;

    world->rig->settings.sampling_interval = world->rig->settings.sampling_window = 40 * SECOND;
    assert_int_equal(monitor_reconfigure(world->rig->monitor, &world->rig->settings), 0);
    turn_on(world, BUSY_JOBS, 0.9);
    rig_run(world->rig, 40 * SECOND);
    turn_on(world, BUSY_JOBS, 0.1);
    rig_run(world->rig, 59 * SECOND);
    assert_near(rig_value(world->rig, METRIC_BUSY_PEAK, GPU0), 0.9, 1e-9);
}

static void a_sampled_source_has_no_peak(void **state)
{
    struct world *world = *state;

    turn_on(world, BUSY_SAMPLING, 0.5);
    rig_run(world->rig, 5 * SECOND);
    assert_true(rig_has(world->rig, METRIC_BUSY_RATIO, GPU0));
    assert_false(rig_has(world->rig, METRIC_BUSY_PEAK, GPU0));
}

static void coverage_is_the_share_of_busy_time_that_was_observed(void **state)
{
    struct world *world = *state;

    world->counters = true;
    turn_on(world, BUSY_JOBS, 0.1);
    rig_run(world->rig, 10 * SECOND);
    assert_near(rig_value(world->rig, METRIC_HWCNT_COVERAGE, GPU0), 0, 0);

    world->counters_held = true;
    turn_on(world, BUSY_JOBS, 0.6);
    rig_run(world->rig, 5 * SECOND);
    assert_near(rig_value(world->rig, METRIC_HWCNT_COVERAGE, GPU0), 0.75, 1e-9);
    assert_near(rig_value(world->rig, METRIC_HWCNT_OBSERVED, GPU0), 5, 1e-9);
}

static void a_gpu_that_returns_goes_on_from_its_total(void **state)
{
    struct world *world = *state;

    turn_on(world, BUSY_JOBS, 0.5);
    rig_run(world->rig, 10 * SECOND);
    rig_remove(world->rig, "/sys");
    rig_run(world->rig, SECOND);
    assert_near(rig_value(world->rig, METRIC_GPUS, NO_LABELS), 0, 0);
    assert_false(rig_has(world->rig, METRIC_BUSY_SECONDS, GPU0));

    world->sources[BUSY_JOBS].last_ns = 0;
    rig_add_drm_gpu(world->rig, "panfrost");
    rig_run(world->rig, 7 * SECOND);
    assert_near(rig_value(world->rig, METRIC_BUSY_SECONDS, GPU0), 7, 1e-9);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(the_best_source_counts_alone),
        TEST(a_change_of_source_neither_loses_nor_doubles_time),
        TEST(unseen_work_is_absent_and_not_idle),
        TEST(sleep_alone_does_not_vouch_for_short_bursts),
        TEST(cycles_need_a_clock),
        TEST(another_source_splits_the_figure_by_engine),
        TEST(a_peak_lasts_for_the_peak_window),
        TEST(an_interval_that_does_not_divide_the_peak_window_hides_no_peak),
        TEST(a_sampled_source_has_no_peak),
        TEST(coverage_is_the_share_of_busy_time_that_was_observed),
        TEST(a_gpu_that_returns_goes_on_from_its_total),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
