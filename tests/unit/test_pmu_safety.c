#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "collectors/pmu/marker.h"
#include "common/text.h"
#include "tests/unit/support/fake_perf.h"

extern const struct collector pmu_collector;

#define PMU_HAS(perf, problem) rig_has_problem((perf)->rig, COLLECTOR_PMU, problem)

struct folders {
    char parent[64], state[96], marker[128];
};

/* Not under /tmp, which may be in memory. */
static int make_folders(void **state)
{
    struct folders *folders = *state = calloc(1, sizeof(*folders));

    text_copy(folders->parent, sizeof(folders->parent), "/var/tmp/mali-exporter-test-XXXXXX");
    assert_non_null(mkdtemp(folders->parent));
    text_format(folders->state, sizeof(folders->state), "%s/state", folders->parent);
    text_format(folders->marker, sizeof(folders->marker), "%s/" MARKER_NAME, folders->state);
    return 0;
}

static int remove_folders(void **state)
{
    struct folders *folders = *state;

    (void)unlink(folders->marker);
    (void)rmdir(folders->state);
    int result = rmdir(folders->parent);
    free(folders);
    return result;
}

static bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

/* An XU3 whose device tree has been given the A15's PMU, which then takes every CPU. */
static struct fake_perf *xu3(const char *release, const char *state_directory)
{
    static const unsigned parts[] = {PART_A7, PART_A7, PART_A15, PART_A15};
    struct fake_perf *perf = fake_perf_new(parts, 4);
    struct settings *settings = &perf->rig->settings;

    perf->release = release;
    fake_perf_add_pmu(perf, (struct fake_pmu){"ARMv7 Cortex-A15", 4, 0xf, 6, 0xff}, NULL);
    settings->pmu_force = state_directory != NULL;
    if (state_directory)
        text_copy(settings->path_state, sizeof(settings->path_state), state_directory);
    return perf;
}

static void run(struct fake_perf *perf, int seconds)
{
    rig_start(perf->rig, &pmu_collector, NULL);
    rig_run(perf->rig, seconds * SECOND);
}

static void assert_stays_off(struct fake_perf *perf, enum problem problem)
{
    run(perf, 130);
    assert_true(PMU_HAS(perf, problem));
    assert_int_equal(perf->opens, 0);
    fake_perf_free(perf);
}

static void stays_off_before_4_6(void **state)
{
    static const struct {
        const char *release;
        bool counts;
    } cases[] = {{"3.10.82-57", false}, {"4.4.194", false}, {"4.5", false}, {"odd", false},
                 {"4.6.0", true},       {"4.19.111", true}, {"5.0", true},  {"10.1", true}};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct fake_perf *perf = fake_perf_new((const unsigned[]){PART_A53}, 1);

        perf->release = cases[i].release;
        fake_perf_add_arm_pmu(perf, "armv8_pmuv3", "0", 6);
        run(perf, 1);
        assert_int_equal(perf->opens > 0, cases[i].counts);
        assert_int_equal(PMU_HAS(perf, PROBLEM_UNSAFE_KERNEL), !cases[i].counts);
        fake_perf_free(perf);
    }
}

static void stays_off_where_mixed_cores_share_an_armv7_pmu(void **state)
{
    struct fake_perf *perf = xu3("4.14.0", NULL);
    char cpuinfo[1024];

    (void)state;
    assert_stays_off(xu3("4.14.0", NULL), PROBLEM_UNSAFE_KERNEL);

    /* The little cores come online only later. */
    text_copy(cpuinfo, sizeof(cpuinfo), rig_contents(perf->rig, "/proc/cpuinfo"));
    rig_write(perf->rig, "/proc/cpuinfo", "%s", strstr(cpuinfo, "processor\t: 2"));
    fake_perf_set_online(perf, 0, false);
    fake_perf_set_online(perf, 1, false);
    run(perf, 2);
    unsigned opens = perf->opens;
    assert_int_equal(opens, 2 * 5);
    rig_write(perf->rig, "/proc/cpuinfo", "%s", cpuinfo);
    fake_perf_set_online(perf, 0, true);
    rig_run(perf->rig, 130 * SECOND);
    assert_int_equal(perf->opens, opens);
    assert_true(PMU_HAS(perf, PROBLEM_UNSAFE_KERNEL));
    fake_perf_free(perf);
}

static void assert_marker_is_placed(struct fake_perf *perf)
{
    char path[512];

    text_format(path, sizeof(path), "%s/" MARKER_NAME, perf->rig->settings.path_state);
    assert_true(exists(path));
}

static void safe_mode_keeps_its_rules(void **state)
{
    const struct folders *folders = *state;
    struct fake_perf *perf = xu3("3.10.82", folders->state);
    struct rig *rig = perf->rig;

    perf->on_open = assert_marker_is_placed;
    text_copy(rig->settings.pmu_events, sizeof(rig->settings.pmu_events), "inst_retired,1,2,3,4,5");
    run(perf, 59);
    assert_near(rig_value(rig, METRIC_CPU_CYCLES, LABELS("2")), 59 * 1.2e9, 1);
    assert_near(rig_value(rig, METRIC_CPU_IPC, LABELS("3")), 0.5, 1e-9);
    assert_false(rig_has(rig, METRIC_CPU_CYCLES, LABELS("0")));
    assert_true(exists(folders->marker));
    rig_run(rig, SECOND);
    assert_false(exists(folders->marker));

    fake_perf_set_online(perf, 3, false);
    fake_perf_set_online(perf, 3, true);
    rig_run(rig, 130 * SECOND);
    assert_false(rig_has(rig, METRIC_CPU_CYCLES, LABELS("3")));
    assert_true(rig_has(rig, METRIC_CPU_CYCLES, LABELS("2")));
    assert_true(PMU_HAS(perf, PROBLEM_UNSAFE_KERNEL));
    assert_int_equal(perf->opens, 2 * 5);
    assert_int_equal(perf->grouped_opens, 0);
    fake_perf_free(perf);
}

static void the_last_clean_exit_removes_the_marker(void **state)
{
    const struct folders *folders = *state;
    struct fake_perf *service = xu3("3.10.82", folders->state);
    struct fake_perf *command = xu3("3.10.82", folders->state);

    run(service, 1);
    run(command, 1);
    assert_true(rig_has(command->rig, METRIC_CPU_CYCLES, LABELS("2")));
    fake_perf_free(service);
    assert_true(exists(folders->marker));
    fake_perf_free(command);
    assert_false(exists(folders->marker));
}

static void an_abandoned_marker_keeps_it_off(void **state)
{
    const struct folders *folders = *state;
    struct fake_perf *doctor = xu3("3.10.82", folders->state);
    struct crash_marker marker = {0};

    /* All that a crash does is to drop the lock. */
    assert_int_equal(marker_place(&marker, folders->state), 0);
    assert_int_equal(close(marker.fd) + close(marker.directory_fd), 0);
    assert_stays_off(xu3("3.10.82", folders->state), PROBLEM_CRASH_MARKER);
    doctor->rig->env.look_only = true;
    assert_stays_off(doctor, PROBLEM_CRASH_MARKER);
    assert_true(exists(folders->marker));
}

static void needs_a_marker_that_outlives_a_reboot(void **state)
{
    (void)state;
    assert_stays_off(xu3("3.10.82", "/dev/null/state"), PROBLEM_NO_MARKER);
    assert_stays_off(xu3("3.10.82", "/dev/shm"), PROBLEM_NO_MARKER);
}

static void doctor_a_replay_and_a_safe_kernel_write_nothing(void **state)
{
    const struct folders *folders = *state;
    struct fake_perf *perf = xu3("3.10.82", folders->state);

    perf->rig->env.look_only = true;
    assert_stays_off(perf, PROBLEM_UNSAFE_KERNEL);

    perf = xu3("3.10.82", folders->state);
    perf->rig->env.replay = true;
    run(perf, 1);
    assert_true(rig_has(perf->rig, METRIC_CPU_CYCLES, LABELS("2")));
    fake_perf_free(perf);

    perf = xu3("6.1.0", folders->state);
    rig_write(perf->rig, CPU_DIRECTORY "/possible", "2-3\n");
    run(perf, 1);
    assert_int_equal(perf->grouped_opens, 2 * 4);
    fake_perf_free(perf);
    assert_false(exists(folders->state));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stays_off_before_4_6),
        cmocka_unit_test(stays_off_where_mixed_cores_share_an_armv7_pmu),
        cmocka_unit_test_setup_teardown(safe_mode_keeps_its_rules, make_folders, remove_folders),
        cmocka_unit_test_setup_teardown(the_last_clean_exit_removes_the_marker, make_folders,
                                        remove_folders),
        cmocka_unit_test_setup_teardown(an_abandoned_marker_keeps_it_off, make_folders,
                                        remove_folders),
        cmocka_unit_test(needs_a_marker_that_outlives_a_reboot),
        cmocka_unit_test_setup_teardown(doctor_a_replay_and_a_safe_kernel_write_nothing,
                                        make_folders, remove_folders),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
