/* The GPU's clock, time at each clock and powered time. */
#include <errno.h>

#include "tests/unit/support/fake_devfreq.h"

extern const struct collector devfreq_collector;

#define EXACT 1e-6

static struct rig *start(struct fake_devfreq *fake)
{
    fake_devfreq_write(fake);
    rig_start(fake->rig, &devfreq_collector, NULL);
    return fake->rig;
}

static void check_totals(struct rig *rig, double slow, double fast, double transitions)
{
    assert_near(rig_value(rig, METRIC_FREQUENCY_SECONDS, AT_SLOW), slow, EXACT);
    assert_near(rig_value(rig, METRIC_FREQUENCY_SECONDS, AT_FAST), fast, EXACT);
    assert_near(rig_value(rig, METRIC_TRANSITIONS, GPU0), transitions, 0);
}

static void totals_start_at_zero_and_follow_the_kernel(void **state)
{
    struct fake_devfreq *fake = *state;
    struct rig *rig = start(fake);

    check_totals(rig, 0, 0, 0);
    fake->transitions += 3;
    fake_devfreq_run(fake, 250, 750);
    check_totals(rig, 0.25, 0.75, 3);
    assert_near(rig_value(rig, METRIC_POWERED, GPU0), 1, EXACT);
    assert_near(rig_value(rig, METRIC_FREQUENCY, GPU0), SLOW_HERTZ, 0);
    assert_true(rig_has(rig, METRIC_GOVERNOR, LABELS("0", "simple_ondemand")));
    assert_false(rig_has(rig, METRIC_COLLECTOR_PROBLEM, LABELS("devfreq")));
    assert_false(rig_has(rig, METRIC_BUSY_SECONDS, GPU0));
}

static void a_limit_is_not_the_top_clock(void **state)
{
    struct fake_devfreq *fake = *state;

    /* An old kernel hides the clocks that cooling rules out, and says 0 for no limit. */
    rig_write(fake->rig, FAKE_DEVFREQ "/available_frequencies", "%d\n", SLOW_HERTZ);
    rig_write(fake->rig, FAKE_DEVFREQ "/min_freq", "0\n");
    struct rig *rig = start(fake);
    rig_write(rig, FAKE_DEVFREQ "/max_freq", "%d\n", SLOW_HERTZ);
    fake_devfreq_run(fake, 1000, 0);
    assert_near(rig_value(rig, METRIC_FREQUENCY_MAX, GPU0), FAST_HERTZ, 0);
    assert_near(rig_value(rig, METRIC_FREQUENCY_LIMIT, LABELS("0", "max")), SLOW_HERTZ, 0);
    assert_false(rig_has(rig, METRIC_FREQUENCY_LIMIT, LABELS("0", "min")));
}

static void a_sleeping_gpu_is_idle_and_left_alone(void **state)
{
    struct fake_devfreq *fake = *state;

    fake->suspended = true;
    struct rig *rig = start(fake);
    rig_fail(rig, FAKE_DEVFREQ "/cur_freq", -EIO);
    fake->watched = "trans_stat";
    for (int i = 0; i < 20; i++)
        fake_devfreq_run(fake, 0, 0);
    assert_int_equal(fake->reads, 0);
    check_totals(rig, 0, 0, 0);
    assert_near(rig_value(rig, METRIC_BUSY_RATIO, GPU0), 0, 0);

    rig_write(rig, FAKE_DEVFREQ "/target_freq", "%d\n", FAST_HERTZ);
    fake->transitions++;
    fake->slow_ms += 16;
    fake_devfreq_run(fake, 0, 0);
    assert_near(rig_value(rig, METRIC_FREQUENCY, GPU0), FAST_HERTZ, 0);
    check_totals(rig, 0, 0, 1);
}

static void a_burst_between_two_looks_is_not_idle(void **state)
{
    struct fake_devfreq *fake = *state;

    fake->suspended = true;
    struct rig *rig = start(fake);
    for (int i = 0; i < 20; i++)
        fake_devfreq_run(fake, 60, 0);
    check_totals(rig, 1.2, 0, 0);
    assert_false(rig_has(rig, METRIC_BUSY_RATIO, GPU0));
}

static void sleep_that_the_kernel_counts_is_left_out(void **state)
{
    struct fake_devfreq *fake = *state;

    fake->suspended = fake->counts_sleep = true;
    struct rig *rig = start(fake);
    for (int i = 0; i < 30; i++)
        fake_devfreq_run(fake, 0, 0);
    fake->suspended = false;
    fake_devfreq_run(fake, 100, 200);
    check_totals(rig, 0.1, 0.2, 0);
}

static void a_reset_is_a_new_baseline(void **state)
{
    struct fake_devfreq *fake = *state;

    fake->old_kernel = true;
    fake->slow_ms = UINT32_MAX - 100000;
    struct rig *rig = start(fake);
    fake_devfreq_run(fake, 400, 600);
    fake->slow_ms = fake->fast_ms = fake->transitions = fake->active_ms = 0;
    fake_devfreq_run(fake, 10, 20);
    check_totals(rig, 0.4, 0.6, 0);
    fake->transitions += 2;
    fake_devfreq_run(fake, 500, 500);
    check_totals(rig, 0.9, 1.1, 2);
    assert_near(rig_value(rig, METRIC_POWERED, GPU0), 2, EXACT);
}

static void run_400_days(struct fake_devfreq *fake)
{
    enum {
        HOURS = 400 * 24,
        TRANSITIONS_AN_HOUR = 500000
    };

    fake->rig->settings.sampling_interval = 3600 * SECOND;
    struct rig *rig = start(fake);
    for (int hour = 0; hour < HOURS; hour++) {
        fake->transitions += TRANSITIONS_AN_HOUR;
        fake_devfreq_run(fake, 2000000, 1000000);
    }
    assert_true(fake->transitions > UINT32_MAX);
    check_totals(rig, HOURS * 2000.0, HOURS * 1000.0, (double)HOURS * TRANSITIONS_AN_HOUR);
    assert_near(rig_value(rig, METRIC_POWERED, GPU0), HOURS * 3000.0, EXACT);
}

static void four_hundred_days_with_64_bit_times(void **state)
{
    run_400_days(*state);
}

static void four_hundred_days_with_32_bit_times(void **state)
{
    struct fake_devfreq *fake = *state;

    fake->old_kernel = true;
    run_400_days(fake);
}

static void a_leap_in_the_table_is_not_counted(void **state)
{
    struct fake_devfreq *fake = *state;
    struct rig *rig = start(fake);

    fake->fast_ms += 9000000;
    fake_devfreq_run(fake, 0, 1000);
    fake_devfreq_run(fake, 400, 600);
    check_totals(rig, 0.4, 0.6, 0);
}

static void an_empty_read_loses_no_time(void **state)
{
    struct fake_devfreq *fake = *state;
    struct rig *rig = start(fake);

    fake->fast_ms += 1000;
    fake->active_ms += 1000;
    fake_devfreq_write(fake);
    rig_write(rig, FAKE_DEVFREQ "/trans_stat", "%s", "");
    rig_run(rig, SECOND);
    assert_false(rig_has(rig, METRIC_FREQUENCY_SECONDS, GPU0));
    fake_devfreq_run(fake, 1000, 0);
    check_totals(rig, 1, 1, 0);
}

static void check_never_read(struct fake_devfreq *fake)
{
    fake->watched = "trans_stat";
    rig_run(start(fake), 130 * SECOND);
    assert_int_equal(fake->reads, 0);
    assert_true(rig_has(fake->rig, METRIC_FREQUENCY, GPU0));
    assert_true(rig_has_problem(fake->rig, COLLECTOR_DEVFREQ, PROBLEM_NO_RESIDENCY));
}

static void a_table_of_19_clocks_is_never_read(void **state)
{
    struct fake_devfreq *fake = *state;

    rig_write(fake->rig, FAKE_DEVFREQ "/available_frequencies",
              "1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 %d\n", FAST_HERTZ);
    check_never_read(fake);
}

static void a_table_of_unknown_size_is_never_read(void **state)
{
    struct fake_devfreq *fake = *state;

    rig_write(fake->rig, FAKE_DEVFREQ "/available_frequencies", "\n");
    check_never_read(fake);
    assert_false(rig_has(fake->rig, METRIC_FREQUENCY_MAX, GPU0));
}

static void one_bad_file_loses_only_its_own_metric(void **state)
{
    const struct {
        const char *path, *good;
        enum metric metric;
        const char *const *labels;
    } files[] = {
        {FAKE_DEVFREQ "/cur_freq", "200000000\n", METRIC_FREQUENCY, GPU0},
        {FAKE_DEVFREQ "/min_freq", "200000000\n", METRIC_FREQUENCY_LIMIT, LABELS("0", "min")},
        {FAKE_DEVFREQ "/max_freq", "200000000\n", METRIC_FREQUENCY_LIMIT, LABELS("0", "max")},
        {FAKE_DEVFREQ "/governor", "performance\n", METRIC_GOVERNOR, GPU0},
        {FAKE_DEVFREQ "/available_frequencies", "200000000\n", METRIC_FREQUENCY_MAX, GPU0},
        {FAKE_DEVFREQ "/trans_stat", "", METRIC_FREQUENCY_SECONDS, GPU0},
        {RIG_GPU_PATH "/power/runtime_status", "", METRIC_POWERED, GPU0},
        {RIG_GPU_PATH "/power/runtime_active_time", "", METRIC_POWERED, GPU0},
    };
    struct fake_devfreq *fake = *state;
    struct rig *rig = start(fake);

    for (size_t turn = 0; turn < 4 * COUNT_OF(files); turn++) {
        size_t bad = turn / 4;

        if (turn % 4 < 2)
            rig_write(rig, files[bad].path, "%s", turn % 4 ? "12\xff$\n" : "");
        else if (turn % 4 == 2)
            rig_fail(rig, files[bad].path, -EIO);
        else
            rig_remove(rig, files[bad].path);
        rig_run(rig, 61 * SECOND);
        assert_true(rig_has(rig, METRIC_COLLECTOR_PROBLEM, LABELS("devfreq")));
        assert_false(rig_has(rig, files[bad].metric, files[bad].labels));
        for (size_t i = 0; i < COUNT_OF(files); i++)
            if (files[i].metric != files[bad].metric)
                assert_true(rig_has(rig, files[i].metric, files[i].labels));

        rig_write(rig, files[bad].path, "%s", files[bad].good);
        fake_devfreq_write(fake);
        rig_run(rig, 61 * SECOND);
        assert_true(rig_has(rig, files[bad].metric, files[bad].labels));
        assert_false(rig_has(rig, METRIC_COLLECTOR_PROBLEM, LABELS("devfreq")));
    }
}

static void powered_time_needs_no_devfreq_device(void **state)
{
    struct fake_devfreq *fake = *state;
    struct rig *rig = fake->rig;

    rig_remove(rig, RIG_GPU_PATH "/devfreq");
    rig_remove(rig, "/sys/class/devfreq");
    rig_start(rig, &devfreq_collector, NULL);
    rig_write(rig, RIG_GPU_PATH "/power/runtime_active_time", "90300\n");
    rig_run(rig, SECOND);
    assert_near(rig_value(rig, METRIC_POWERED, GPU0), 0.3, EXACT);
    assert_true(rig_has_problem(rig, COLLECTOR_DEVFREQ, PROBLEM_NO_CLOCK));

    /* A device that comes later is found, under any name. */
    rig_link(rig, "/sys/class/devfreq/devfreq1/device", RIG_GPU_PATH);
    rig_write(rig, "/sys/class/devfreq/devfreq1/cur_freq", "500000000\n");
    rig_run(rig, 60 * SECOND);
    assert_near(rig_value(rig, METRIC_FREQUENCY, GPU0), 5e8, 0);
    rig_remove(rig, "/sys/class/devfreq");
    rig_run(rig, 3 * SECOND);
    assert_false(rig_has(rig, METRIC_FREQUENCY, GPU0));
    assert_near(rig_value(rig, METRIC_POWERED, GPU0), 0.3, EXACT);
}

static void disabled_runtime_pm_gives_no_powered_time(void **state)
{
    struct rig *rig = start(*state);

    rig_write(rig, RIG_GPU_PATH "/power/runtime_status", "unsupported\n");
    rig_run(rig, 5 * SECOND);
    assert_false(rig_has(rig, METRIC_POWERED, GPU0));
    assert_false(rig_has(rig, METRIC_BUSY_RATIO, GPU0));
    assert_true(rig_has(rig, METRIC_FREQUENCY_SECONDS, GPU0));
    assert_true(rig_has_problem(rig, COLLECTOR_DEVFREQ, PROBLEM_NO_RUNTIME_PM));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, fake_devfreq_setup, fake_devfreq_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(totals_start_at_zero_and_follow_the_kernel),
        TEST(a_limit_is_not_the_top_clock),
        TEST(a_sleeping_gpu_is_idle_and_left_alone),
        TEST(a_burst_between_two_looks_is_not_idle),
        TEST(sleep_that_the_kernel_counts_is_left_out),
        TEST(a_reset_is_a_new_baseline),
        TEST(four_hundred_days_with_64_bit_times),
        TEST(four_hundred_days_with_32_bit_times),
        TEST(a_leap_in_the_table_is_not_counted),
        TEST(an_empty_read_loses_no_time),
        TEST(a_table_of_19_clocks_is_never_read),
        TEST(a_table_of_unknown_size_is_never_read),
        TEST(one_bad_file_loses_only_its_own_metric),
        TEST(powered_time_needs_no_devfreq_device),
        TEST(disabled_runtime_pm_gives_no_powered_time),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
