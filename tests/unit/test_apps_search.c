/* How clients are found, and how many processes are looked into for it. */
#include <errno.h>

#include "tests/unit/support/drm_users.h"

#define GPU LABELS("0")
#define CROWD 200
#define FIRST_FREE_PID (1000 + CROWD)

static void start_in_a_crowd(struct drm_users *users)
{
    for (int pid = 1000; pid < FIRST_FREE_PID; pid++)
        users_spawn(users, pid, "idler");
    users_start(users, "panfrost");
    rig_run(users->rig, users->rig->next_pass_ns - users->rig->now_ns + 1100 * MILLISECOND);
    users->looks = 0;
}

static void a_quiet_system_is_not_searched(void **state)
{
    struct drm_users *users = *state;

    start_in_a_crowd(users);
    rig_run(users->rig, 600 * SECOND);
    assert_int_equal(users->looks, 0);
    assert_near(rig_value(users->rig, METRIC_CLIENTS, GPU), 0, 0);
    assert_near(rig_value(users->rig, METRIC_BUSY_RATIO, GPU), 0, 0);
}

static void an_old_process_that_opens_the_gpu_is_found(void **state)
{
    struct drm_users *users = *state;

    rig_write(users->rig, RIG_GPU_PATH "/drm/card1/dev", "226:1\n");
    rig_write(users->rig, "/dev/dri/card1", "%s", "");
    start_in_a_crowd(users);
    users_open(users, 1100, 5, 1, 0.5)->node = "card1";
    users_open(users, 1101, 5, 2, 0.5)->node = "card10";
    rig_run(users->rig, 2 * SECOND);
    assert_near(rig_value(users->rig, METRIC_CLIENTS, GPU), 1, 0);
    assert_near(users_app_busy(users, "idler"), 0.95, 0.03);
}

static void a_slow_sweep_is_spread_over_samples(void **state)
{
    struct drm_users *users = *state;
    unsigned looks = 0;

    users->look_ns = 10 * MILLISECOND;
    users_open(users, FIRST_FREE_PID - 1, 5, 1, 0)->busy_seconds = 1;
    start_in_a_crowd(users);
    assert_false(rig_has(users->rig, METRIC_CLIENTS, GPU));
    for (int second = 0; second < 4; second++, looks = users->looks) {
        rig_run(users->rig, users->rig->next_pass_ns - users->rig->now_ns);
        assert_in_range(users->looks - looks, 0, 50);
    }
    assert_near(rig_value(users->rig, METRIC_CLIENTS, GPU), 1, 0);
    assert_near(users_app_busy(users, "idler"), 0, 0);
}

static void a_container_is_found_without_the_watch(void **state)
{
    struct drm_users *users = *state;

    start_in_a_crowd(users);
    users_spawn(users, FIRST_FREE_PID, "boxed");
    rig_run(users->rig, 15 * SECOND);
    users_open(users, FIRST_FREE_PID, 5, 1, 0.5);
    users->opened = false;
    rig_run(users->rig, 5 * SECOND);
    assert_near(users_app_busy(users, "boxed"), 2.45, 0.01);
    assert_in_range(users->looks, 1, 12);
}

static void a_leap_in_pids_does_not_hide_a_newcomer(void **state)
{
    struct drm_users *users = *state;

    start_in_a_crowd(users);
    users_spawn(users, 300, "wrapped");
    users_open(users, 300, 5, 1, 0.5);
    rig_run(users->rig, SECOND);
    assert_near(users_app_busy(users, "wrapped"), 0.45, 0.01);
    assert_in_range(users->looks, 1, 3);
}

static void opening_every_second_causes_few_sweeps_and_hides_nobody(void **state)
{
    struct drm_users *users = *state;

    start_in_a_crowd(users);
    for (int second = 0; second < 300; second++) {
        if (second == 298) {
            users_spawn(users, FIRST_FREE_PID, "game");
            users_open(users, FIRST_FREE_PID, 5, 1, 0.5);
        }
        users->opened = true;
        rig_run(users->rig, SECOND);
    }
    assert_in_range(users->looks, CROWD, 5 * CROWD);
    assert_true(users_app_busy(users, "game") > 0.9);
}

static void the_kernels_list_leads_straight_to_the_user(void **state)
{
    struct drm_users *users = *state;

    users_list(users, (int[]){0});
    start_in_a_crowd(users);
    users_open(users, 1100, 5, 1, 0.5);
    users_list(users, (int[]){1100, 0});
    rig_run(users->rig, 10 * SECOND);
    assert_near(users_app_busy(users, "idler"), 4.95, 0.01);

    /* Passed over a socket: the kernel names the receiver once it has used it. */
    users_spawn(users, FIRST_FREE_PID, "receiver");
    users_share(users, FIRST_FREE_PID, 9, 1);
    users_list(users, (int[]){FIRST_FREE_PID, 0});
    rig_run(users->rig, 10 * SECOND);
    assert_near(users_app_busy(users, "idler") + users_app_busy(users, "receiver"), 9.95, 0.01);
    assert_near(users_app_busy(users, "receiver"), 5, 0.01);
    assert_int_equal(users->looks, 2);
}

static void a_daemon_is_found_after_its_parent_has_gone(void **state)
{
    struct drm_users *users = *state;

    users_list(users, (int[]){1100, 0});
    users_open(users, 1100, 5, 1, 0.5);
    start_in_a_crowd(users);
    users_spawn(users, FIRST_FREE_PID, "daemon");
    users_share(users, FIRST_FREE_PID, 5, 1);
    users_exit(users, 1100);
    rig_run(users->rig, 4 * SECOND);
    assert_true(users_app_busy(users, "daemon") > 0.9);
    rig_run(users->rig, 300 * SECOND);
    assert_in_range(users->looks, CROWD, CROWD + 10);
}

static void a_descriptor_that_is_used_again_is_another_client(void **state)
{
    struct drm_users *users = *state;
    struct drm_file *file = users_open(users, 1100, 5, 1, 0);

    file->busy_seconds = 90;
    users_list(users, (int[]){1100, 0});
    start_in_a_crowd(users);
    file->id = 2;
    file->busy_seconds = 0.25;
    rig_run(users->rig, 2 * SECOND);
    assert_near(users_app_busy(users, "idler"), 0.25, 1e-6);
    assert_near(rig_value(users->rig, METRIC_CLIENTS, GPU), 1, 0);
}

static void expect_own_use_alone(struct drm_users *users)
{
    users_spawn(users, 100, "mine");
    users_open(users, 100, 5, 1, 0.5);
    users_start(users, "panfrost");
    rig_run(users->rig, 4100 * MILLISECOND);
    assert_near(users_app_busy(users, "mine"), 2, 0.01);
    assert_true(rig_has_problem(users->rig, COLLECTOR_APPS, PROBLEM_HIDDEN_PROCESSES));
    assert_false(rig_has(users->rig, METRIC_BUSY_SECONDS, GPU));
    assert_false(rig_has(users->rig, METRIC_MEMORY, GPU));
    assert_false(rig_has(users->rig, METRIC_CLIENTS, GPU));
}

static void an_ordinary_user_gets_no_totals(void **state)
{
    struct drm_users *users = *state;

    users->denied_pid = 1;
    expect_own_use_alone(users);
}

static void a_pid_namespace_gets_no_totals_and_we_are_no_client(void **state)
{
    struct drm_users *users = *state;

    users_spawn(users, 2, "exporter");
    users_open(users, 2, 5, 9, 0);
    rig_link(users->rig, "/proc/self", "/proc/2");
    expect_own_use_alone(users);
    assert_false(rig_has(users->rig, METRIC_APP_CPU, LABELS("0", "exporter")));
}

static void a_client_under_a_lease_withholds_the_totals_until_it_can_be_read(void **state)
{
    struct drm_users *users = *state;

    users_spawn(users, 300, "shy");
    struct drm_file *file = users_open(users, 300, 5, 1, 0.1);
    file->error = -EAGAIN;
    users_start(users, "panfrost");
    rig_run(users->rig, 3 * SECOND);
    assert_true(rig_has_problem(users->rig, COLLECTOR_APPS, PROBLEM_HIDDEN_PROCESSES));
    assert_false(rig_has(users->rig, METRIC_CLIENTS, GPU));

    file->error = 0;
    rig_run(users->rig, SECOND);
    assert_false(rig_has_problem(users->rig, COLLECTOR_APPS, PROBLEM_HIDDEN_PROCESSES));
    assert_near(rig_value(users->rig, METRIC_CLIENTS, GPU), 1, 0);
}

static void many_clients_do_not_use_up_our_descriptors(void **state)
{
    struct drm_users *users = *state;

    for (int i = 0; i < CROWD; i++)
        users_open(users, 1000 + i, 5, (unsigned)i + 1, 0.002);
    start_in_a_crowd(users);
    rig_run(users->rig, 8 * SECOND);
    assert_near(rig_value(users->rig, METRIC_CLIENTS, GPU), CROWD, 0);
    assert_near(users_app_busy(users, "idler"), 4, 0.05);
    assert_in_range(users->rig->open_sources, 1, 270);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, users_set_up, users_tear_down)
    const struct CMUnitTest tests[] = {
        TEST(a_quiet_system_is_not_searched),
        TEST(an_old_process_that_opens_the_gpu_is_found),
        TEST(a_slow_sweep_is_spread_over_samples),
        TEST(a_container_is_found_without_the_watch),
        TEST(a_leap_in_pids_does_not_hide_a_newcomer),
        TEST(opening_every_second_causes_few_sweeps_and_hides_nobody),
        TEST(the_kernels_list_leads_straight_to_the_user),
        TEST(a_daemon_is_found_after_its_parent_has_gone),
        TEST(a_descriptor_that_is_used_again_is_another_client),
        TEST(an_ordinary_user_gets_no_totals),
        TEST(a_pid_namespace_gets_no_totals_and_we_are_no_client),
        TEST(a_client_under_a_lease_withholds_the_totals_until_it_can_be_read),
        TEST(many_clients_do_not_use_up_our_descriptors),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
