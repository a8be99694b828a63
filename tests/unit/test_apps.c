/* What the fdinfo collector makes of its clients. Finding them is in test_apps_search.c. */
#include <errno.h>
#include <string.h>

#include "common/text.h"
#include "tests/unit/support/drm_users.h"

#define GPU LABELS("0")

static struct drm_file *start_with_a_client(struct drm_users *users, const char *driver,
                                            double load, const char *text)
{
    users_spawn(users, 100, "kiosk");
    struct drm_file *file = users_open(users, 100, 5, 1, load);
    file->text = text;
    file->busy_seconds = 500;
    users->rig->settings.gpu_drivers = DRIVERS_ALL;
    users_start(users, driver);
    return file;
}

static void expect_half_load_or_nothing(struct drm_users *users)
{
    for (int second = 0; second < 20; second++) {
        if (rig_has(users->rig, METRIC_BUSY_RATIO, GPU))
            assert_near(rig_value(users->rig, METRIC_BUSY_RATIO, GPU), 0.5, 0.01);
        rig_run(users->rig, SECOND);
    }
    assert_near(rig_value(users->rig, METRIC_BUSY_RATIO, GPU), 0.5, 0.01);
}

static void old_clients_are_baselines_and_new_ones_count_from_zero(void **state)
{
    struct drm_users *users = *state;

    start_with_a_client(users, "panfrost", 0.2, NULL);
    rig_run(users->rig, 10500 * MILLISECOND);
    users_spawn(users, 200, "game");
    users_open(users, 200, 5, 2, 0.4);
    rig_run(users->rig, 19600 * MILLISECOND);
    assert_near(users_app_busy(users, "kiosk"), 6, 0.01);
    assert_near(users_app_busy(users, "game"), 7.8, 0.01);
    assert_near(rig_value(users->rig, METRIC_BUSY_SECONDS, GPU), 13.8, 0.02);
    assert_near(rig_value(users->rig, METRIC_BUSY_RATIO, GPU), 0.6, 0.01);
    assert_true(rig_has(users->rig, METRIC_BUSY_SOURCE, LABELS("0", "fdinfo")));

    users_exit(users, 200);
    rig_run(users->rig, 5 * SECOND);
    assert_near(users_app_busy(users, "game"), 7.8, 0.01);
    assert_false(rig_has(users->rig, METRIC_APP_MEMORY, LABELS("0", "game")));
    assert_near(rig_value(users->rig, METRIC_CLIENTS, GPU), 1, 0);
}

static void shared_clients_and_buffers_count_once(void **state)
{
    struct drm_users *users = *state;

    users_spawn(users, 50, "systemd-logind");
    users_spawn(users, 100, "weston");
    users_spawn(users, 101, "child");
    users_spawn(users, 200, "game");
    struct drm_file *compositor = users_open(users, 50, 9, 1, 0.25);
    users_share(users, 100, 5, 1);
    users_share(users, 100, 6, 1);
    users_share(users, 101, 5, 1);
    struct drm_file *game = users_open(users, 200, 5, 2, 0);
    compositor->resident_kib = 500;
    compositor->shared_kib = 300;
    game->resident_kib = 1200;
    game->shared_kib = 200;
    users_start(users, "panfrost");
    rig_run(users->rig, 8100 * MILLISECOND);
    assert_near(rig_value(users->rig, METRIC_CLIENTS, GPU), 2, 0);
    assert_near(rig_value(users->rig, METRIC_MEMORY, GPU), 1500 * 1024, 0);
    assert_near(rig_value(users->rig, METRIC_APP_MEMORY, LABELS("0", "game")), 1200 * 1024, 0);
    assert_near(users_app_busy(users, "weston"), 2, 0.01);
    assert_true(users_app_busy(users, "child") < 0 && users_app_busy(users, "systemd-logind") < 0);

    /* The heir goes on from where the client is, less the second in which it changed hands. */
    users_exit(users, 100);
    rig_run(users->rig, 9 * SECOND);
    assert_near(users_app_busy(users, "child"), 2, 0.01);
    assert_near(users_app_busy(users, "weston"), 2, 0.01);
}

static void a_long_job_is_not_lost_and_overlap_is_not_kept(void **state)
{
    struct drm_users *users = *state;
    struct drm_file *file = start_with_a_client(users, "panfrost", 0, NULL);
    static const double ended[] = {0.8, 1.2, 0.8, 1.9, 1.9, 1.9, 0, 0};

    rig_run(users->rig, 100 * MILLISECOND);
    for (size_t i = 0; i < COUNT_OF(ended); i++) {
        file->busy_seconds += ended[i];
        rig_run(users->rig, SECOND);
    }
    assert_near(rig_value(users->rig, METRIC_BUSY_SECONDS, GPU), 5.8, 0.01);
}

static void the_switch_is_set_again_and_put_back(void **state)
{
    struct drm_users *users = *state;

    start_with_a_client(users, "panfrost", 0.5, NULL);
    assert_string_equal(rig_contents(users->rig, PROFILING), "1");
    rig_run(users->rig, 5500 * MILLISECOND);
    rig_write(users->rig, PROFILING, "0\n");
    rig_run(users->rig, SECOND);
    assert_string_equal(rig_contents(users->rig, PROFILING), "1");
    expect_half_load_or_nothing(users);
    monitor_free(users->rig->monitor);
    users->rig->monitor = NULL;
    assert_string_equal(rig_contents(users->rig, PROFILING), "0");
}

static void frozen_keys_are_not_taken_for_idleness(void **state)
{
    struct drm_users *users = *state;

    users->keys_freeze = true;
    users->switch_path = "/sys/kernel/debug/dri/128/profile";
    rig_remove(users->rig, PROFILING);
    rig_write(users->rig, users->switch_path, "0\n");
    start_with_a_client(users, "panfrost", 0.5, NULL);
    rig_run(users->rig, 5100 * MILLISECOND);
    rig_write(users->rig, users->switch_path, "0\n");
    expect_half_load_or_nothing(users);
}

static void expect_no_time(struct drm_users *users)
{
    rig_run(users->rig, 8 * SECOND);
    assert_true(rig_has_problem(users->rig, COLLECTOR_APPS, PROBLEM_PROFILING_OFF));
    assert_false(rig_has(users->rig, METRIC_BUSY_SECONDS, GPU));
    assert_false(rig_has(users->rig, METRIC_APP_BUSY, GPU));
    assert_true(rig_has(users->rig, METRIC_APP_MEMORY, LABELS("0", "kiosk")));
}

static void frozen_keys_without_debugfs_give_no_time(void **state)
{
    struct drm_users *users = *state;

    users->keys_freeze = true;
    rig_remove(users->rig, PROFILING);
    start_with_a_client(users, "panfrost", 0.5, NULL);
    expect_no_time(users);
}

static void a_switch_that_cannot_be_saved_stays_off(void **state)
{
    struct drm_users *users = *state;
    struct settings *settings = &users->rig->settings;

    text_format(settings->path_runtime, sizeof(settings->path_runtime), "%s/gone", users->runtime);
    start_with_a_client(users, "panfrost", 0.5, NULL);
    expect_no_time(users);
    assert_string_equal(rig_contents(users->rig, PROFILING), "0\n");
}

static void panthor_set_for_cycles_by_another_is_left_alone(void **state)
{
    struct drm_users *users = *state;

    rig_write(users->rig, PROFILING, "1\n");
    start_with_a_client(users, "panthor", 0,
                        "drm-client-id:\t1\ndrm-cycles-panthor:\t9\ndrm-total-memory:\t4 KiB\n");
    expect_no_time(users);
    assert_string_equal(rig_contents(users->rig, PROFILING), "1\n");
    rig_write(users->rig, PROFILING, "0\n");
    rig_run(users->rig, 6 * SECOND);
    assert_string_equal(rig_contents(users->rig, PROFILING), "3");
    assert_false(rig_has_problem(users->rig, COLLECTOR_APPS, PROBLEM_PROFILING_OFF));
}

static void panthor_counts_on_through_its_wraps(void **state)
{
    struct drm_users *users = *state;
    char text[96] = "drm-client-id:\t1\ndrm-engine-panthor:\t0 ns\n";

    start_with_a_client(users, "panthor", 0, text);
    rig_run(users->rig, 100 * MILLISECOND);
    for (uint64_t second = 1; second <= 2200; second++) {
        unsigned long long ns = second * 18000000 * 1000000000 / 24000000;

        text_format(text, sizeof(text), "drm-client-id:\t1\ndrm-engine-panthor:\t%llu ns\n", ns);
        rig_run(users->rig, SECOND);
    }
    assert_near(
        rig_value(users->rig, METRIC_APP_BUSY, LABELS("0", "kiosk", "kiosk.service", "any")), 1650,
        1e-6);
    assert_near(rig_value(users->rig, METRIC_BUSY_SECONDS, GPU), 1650, 0.01);
}

static void a_long_interval_does_not_hide_the_wraps_of_panthor(void **state)
{
    struct drm_users *users = *state;
    char text[96] = "drm-client-id:\t1\ndrm-engine-panthor:\t0 ns\n";

    users->rig->settings.sampling_interval = users->rig->settings.sampling_window = 120 * SECOND;
    start_with_a_client(users, "panthor", 0, text);
    for (uint64_t second = 1; second <= 1200; second++) {
        unsigned long long ns = second * 18000000 * 1000000000 / 24000000;

        text_format(text, sizeof(text), "drm-client-id:\t1\ndrm-engine-panthor:\t%llu ns\n", ns);
        rig_run(users->rig, SECOND);
    }
    assert_near(rig_value(users->rig, METRIC_APP_BUSY, LABELS("0", "kiosk")), 900, 1e-6);
}

static void lima_gives_clients_and_cpu_time_alone(void **state)
{
    struct drm_users *users = *state;

    users_spawn(users, 101, "child");
    users_share(users, 101, 5, 1);
    users->files[0].text = "pos:\t0\nflags:\t02\nmnt_id:\t21\nino:\t90\n";
    users_list(users, (int[]){100, 0});
    start_with_a_client(users, "lima", 0, NULL);
    users_set_stat(users, 100, "kiosk", 250, 100);
    rig_run(users->rig, 3 * SECOND);
    assert_near(rig_value(users->rig, METRIC_CLIENTS, GPU), 1, 0);
    assert_near(rig_value(users->rig, METRIC_APP_CPU, LABELS("0", "kiosk")), 2.5, 1e-9);
    assert_false(rig_has(users->rig, METRIC_MEMORY, GPU));
    assert_false(rig_has(users->rig, METRIC_APP_BUSY, GPU));
    assert_false(rig_has(users->rig, METRIC_BUSY_SECONDS, GPU));
}

static void another_driver_gives_busy_time_and_its_clock(void **state)
{
    struct drm_users *users = *state;
    struct drm_file *file = start_with_a_client(users, "acme", 0, "drm-client-id:\t1\n");

    rig_run(users->rig, 1100 * MILLISECOND);
    assert_false(rig_has(users->rig, METRIC_BUSY_SECONDS, GPU));
    file->text = "drm-client-id:\t1\ndrm-engine-gpu:\t300000000 ns\n"
                 "drm-curfreq-gpu:\t400 MHz\ndrm-maxfreq-gpu:\t800000 KHz\n";
    rig_run(users->rig, 2 * SECOND);
    assert_near(rig_value(users->rig, METRIC_BUSY_SECONDS, GPU), 0.3, 1e-6);
    assert_near(rig_value(users->rig, METRIC_FREQUENCY, GPU), 400e6, 0);
    assert_near(rig_value(users->rig, METRIC_FREQUENCY_MAX, GPU), 800e6, 0);
    assert_string_equal(rig_contents(users->rig, PROFILING), "0\n");
}

static void a_sleeping_xe_is_not_woken(void **state)
{
    struct drm_users *users = *state;

    rig_write(users->rig, RIG_GPU_PATH "/power/runtime_status", "suspended\n");
    rig_write(users->rig, RIG_GPU_PATH "/power/runtime_active_time", "1\n");
    start_with_a_client(users, "xe", 0, "drm-client-id:\t1\n");
    users->fdinfo_reads = 0;
    rig_run(users->rig, 60 * SECOND);
    assert_int_equal(users->fdinfo_reads, 0);
    rig_write(users->rig, RIG_GPU_PATH "/power/runtime_status", "active\n");
    rig_run(users->rig, 30 * SECOND);
    assert_int_equal(users->fdinfo_reads, 10);
}

static void the_vendor_powervr_driver_is_never_read(void **state)
{
    struct drm_users *users = *state;

    start_with_a_client(users, "pvrsrvkm", 0, NULL);
    rig_run(users->rig, 5 * SECOND);
    assert_int_equal(users->fdinfo_reads, 0);
    assert_true(rig_has_problem(users->rig, COLLECTOR_APPS, PROBLEM_UNSUPPORTED));
}

static void a_failed_reading_withholds_totals_and_loses_no_time(void **state)
{
    struct drm_users *users = *state;
    struct drm_file *file = start_with_a_client(users, "panfrost", 0.5, NULL);

    rig_run(users->rig, 2100 * MILLISECOND);
    file->error = -EIO;
    rig_run(users->rig, 4 * SECOND);
    assert_true(rig_has_problem(users->rig, COLLECTOR_APPS, PROBLEM_READ_FAILED));
    assert_false(rig_has(users->rig, METRIC_MEMORY, GPU));
    assert_false(rig_has(users->rig, METRIC_APP_MEMORY, GPU));
    file->error = 0;
    rig_run(users->rig, 4 * SECOND);
    assert_near(users_app_busy(users, "kiosk"), 5, 0.01);
    expect_half_load_or_nothing(users);
    assert_near(rig_value(users->rig, METRIC_BUSY_PEAK, GPU), 0.5, 0.01);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, users_set_up, users_tear_down)
    const struct CMUnitTest tests[] = {
        TEST(old_clients_are_baselines_and_new_ones_count_from_zero),
        TEST(shared_clients_and_buffers_count_once),
        TEST(a_long_job_is_not_lost_and_overlap_is_not_kept),
        TEST(the_switch_is_set_again_and_put_back),
        TEST(frozen_keys_are_not_taken_for_idleness),
        TEST(frozen_keys_without_debugfs_give_no_time),
        TEST(a_switch_that_cannot_be_saved_stays_off),
        TEST(panthor_set_for_cycles_by_another_is_left_alone),
        TEST(panthor_counts_on_through_its_wraps),
        TEST(a_long_interval_does_not_hide_the_wraps_of_panthor),
        TEST(lima_gives_clients_and_cpu_time_alone),
        TEST(another_driver_gives_busy_time_and_its_clock),
        TEST(a_sleeping_xe_is_not_woken),
        TEST(the_vendor_powervr_driver_is_never_read),
        TEST(a_failed_reading_withholds_totals_and_loses_no_time),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
