#include <stdlib.h>

#include "tests/unit/support/tracepoints.h"

extern const struct collector drm_jobs_collector;

#define EVENT "devfreq/devfreq_monitor"

/* A driver and its governor, a millisecond at a time. */
struct bench {
    struct rig *rig;
    struct tracepoints *kernel;
    int polling_ms;     /* 0 for a governor that does not poll */
    int limits_each_ms; /* a change of limits takes the window away, and sends no event */
    int delay_ms;       /* of every third event, as after a slow change of clock */
    int polls, due_ms, due_window_ms, due_busy_ms;
    bool awake;
    int window_ms, window_busy_ms, since_poll_ms, idle_ms, powered_ms;
};

static void write_power(struct bench *bench)
{
    rig_write(bench->rig, RIG_GPU_PATH "/power/runtime_status", "%s\n",
              bench->awake ? "active" : "suspended");
    rig_write(bench->rig, RIG_GPU_PATH "/power/runtime_active_time", "%d\n", bench->powered_ms);
}

static int set_up(void **state)
{
    struct bench *bench = *state = calloc(1, sizeof(*bench));

    bench->rig = rig_new();
    bench->kernel = tracepoints_new(bench->rig);
    bench->polling_ms = 50;
    tracepoints_define(bench->kernel, EVENT,
                       "unsigned long freq; unsigned long busy_time; unsigned long total_time; "
                       "unsigned int polling_ms; __data_loc char[] dev_name");
    rig_add_drm_gpu(bench->rig, "panthor");
    rig_write(bench->rig, RIG_GPU_PATH "/devfreq/ff9a0000.gpu/governor", "simple_ondemand\n");
    rig_write(bench->rig, RIG_GPU_PATH "/power/autosuspend_delay_ms", "50\n");
    write_power(bench);
    return 0;
}

static int tear_down(void **state)
{
    struct bench *bench = *state;

    rig_free(bench->rig);
    tracepoints_free(bench->kernel);
    free(bench);
    return 0;
}

static void send_event(struct bench *bench)
{
    int shift = bench->due_window_ms * MILLISECOND >= 1 << 24 ? 7 : 0;

    tracepoints_fire(bench->kernel, 0, 9, EVENT,
                     "dev_name=ff9a0000.gpu busy_time=%lld total_time=%lld polling_ms=%d",
                     (long long)(bench->due_busy_ms * MILLISECOND >> shift),
                     (long long)(bench->due_window_ms * MILLISECOND >> shift), bench->polling_ms);
    tracepoints_fire(bench->kernel, 1, 9, EVENT,
                     "dev_name=dmc busy_time=390000 total_time=390625 polling_ms=50");
}

static void poll_load(struct bench *bench)
{
    bench->due_ms = bench->powered_ms + (bench->polls++ % 3 == 0 ? bench->delay_ms : 0);
    bench->due_window_ms = bench->window_ms;
    bench->due_busy_ms = bench->window_busy_ms;
    bench->window_ms = bench->window_busy_ms = bench->since_poll_ms = 0;
}

static void step(struct bench *bench, bool busy)
{
    bench->idle_ms = busy ? 0 : bench->idle_ms + 1;
    bench->awake = busy || (bench->awake && bench->idle_ms <= 50);
    bench->powered_ms += bench->awake;
    write_power(bench);
    rig_run(bench->rig, MILLISECOND);
    if (!bench->awake) {
        bench->window_ms = bench->window_busy_ms = bench->since_poll_ms = 0;
        return;
    }
    bench->window_ms++;
    bench->window_busy_ms += busy;
    if (++bench->since_poll_ms == bench->polling_ms)
        poll_load(bench);
    else if (bench->limits_each_ms && bench->powered_ms % bench->limits_each_ms == 0)
        bench->window_ms = bench->window_busy_ms = 0;
    if (bench->powered_ms == bench->due_ms)
        send_event(bench);
}

static struct rig *run_load(struct bench *bench, int busy_ms, int period_ms)
{
    rig_start(bench->rig, &drm_jobs_collector, NULL);
    for (int ms = 0; ms < 10000; ms++)
        step(bench, ms % period_ms < busy_ms);
    return bench->rig;
}

static void assert_load(const struct rig *rig, double ratio)
{
    assert_near(rig_value(rig, METRIC_BUSY_RATIO, LABELS("0")), ratio, 0.005);
    assert_near(rig_value(rig, METRIC_BUSY_SECONDS, LABELS("0")), 10 * ratio, 0.05);
    assert_true(rig_has(rig, METRIC_BUSY_SOURCE, LABELS("0", "devfreq_monitor")));
}

static void a_gpu_that_stays_awake(void **state)
{
    assert_load(run_load(*state, 15, 25), 0.6);
}

static void sleep_is_idle_time(void **state)
{
    assert_load(run_load(*state, 40, 400), 0.1);
}

static void samples_shorter_than_a_window(void **state)
{
    ((struct bench *)*state)->rig->settings.sampling_interval = 30 * MILLISECOND;
    assert_load(run_load(*state, 120, 400), 0.3);
}

static void late_events_lose_no_work(void **state)
{
    ((struct bench *)*state)->rig->settings.sampling_interval = 100 * MILLISECOND;
    ((struct bench *)*state)->delay_ms = 30;
    assert_near(rig_value(run_load(*state, 250, 500), METRIC_BUSY_SECONDS, LABELS("0")), 5, 0.01);
}

static void short_windows_are_in_nanoseconds(void **state)
{
    ((struct bench *)*state)->polling_ms = 10;
    assert_load(run_load(*state, 40, 400), 0.1);
}

static void windows_cut_by_a_change_of_limits_do_not_read_as_idle(void **state)
{
    ((struct bench *)*state)->limits_each_ms = 570;
    assert_near(rig_value(run_load(*state, 4, 5), METRIC_BUSY_RATIO, LABELS("0")), 0.8, 0.005);
}

static void a_governor_that_does_not_poll_gives_nothing(void **state)
{
    ((struct bench *)*state)->polling_ms = 0;
    struct rig *rig = run_load(*state, 40, 200);

    assert_false(rig_has(rig, METRIC_BUSY_RATIO, LABELS("0")));
    assert_true(rig_has_problem(rig, COLLECTOR_JOBS, PROBLEM_NOT_POLLED));
}

static void rare_bursts_that_no_governor_saw_are_no_idle_gpu(void **state)
{
    struct bench *bench = *state;

    bench->polling_ms = 0;
    rig_start(bench->rig, &drm_jobs_collector, NULL);
    for (int burst = 0; burst < 4; burst++) {
        for (int ms = 0; ms < 1000; ms++)
            step(bench, ms < 900);
        rig_run(bench->rig, 19 * SECOND);
    }
    assert_false(rig_has(bench->rig, METRIC_BUSY_SECONDS, LABELS("0")));
}

static void polling_too_slow_to_see_the_work_before_a_sleep_gives_nothing(void **state)
{
    ((struct bench *)*state)->polling_ms = 200;
    assert_false(rig_has(run_load(*state, 330, 500), METRIC_BUSY_RATIO, LABELS("0")));
}

#define BENCH_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        BENCH_TEST(a_gpu_that_stays_awake),
        BENCH_TEST(sleep_is_idle_time),
        BENCH_TEST(samples_shorter_than_a_window),
        BENCH_TEST(late_events_lose_no_work),
        BENCH_TEST(short_windows_are_in_nanoseconds),
        BENCH_TEST(windows_cut_by_a_change_of_limits_do_not_read_as_idle),
        BENCH_TEST(a_governor_that_does_not_poll_gives_nothing),
        BENCH_TEST(rare_bursts_that_no_governor_saw_are_no_idle_gpu),
        BENCH_TEST(polling_too_slow_to_see_the_work_before_a_sleep_gives_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
