/* The grouping of GPU users, fed by two scripted sources. */
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "tests/unit/support/rig.h"

#define MOST_USAGES 100

struct script {
    struct client_usage usages[CLIENT_SOURCE_COUNT][MOST_USAGES];
    unsigned counts[CLIENT_SOURCE_COUNT];
    bool silent[CLIENT_SOURCE_COUNT];
};

static int play(enum client_source source, const struct environment *env, struct report *report)
{
    const struct script *script = ((struct rig *)env->kernel)->context;

    if (!script->silent[source])
        report_clients(report, source, script->usages[source], script->counts[source], 1);
    return 0;
}

static int play_driver(void *state, const struct environment *env, struct report *report)
{
    (void)state;
    return play(CLIENTS_FROM_DRIVER, env, report);
}

static int play_jobs(void *state, const struct environment *env, struct report *report)
{
    (void)state;
    return play(CLIENTS_FROM_JOBS, env, report);
}

static const struct collector scripted_driver = {
    .id = COLLECTOR_APPS, .drivers = GPU_PANFROST, .state_size = 1, .sample = play_driver};
static const struct collector scripted_jobs = {
    .id = COLLECTOR_JOBS, .drivers = GPU_PANFROST, .state_size = 1, .sample = play_jobs};

static int set_up(void **state)
{
    struct rig *rig = *state = rig_new();

    rig->context = calloc(1, sizeof(struct script));
    rig_add_drm_gpu(rig, "panfrost");
    rig_start(rig, &scripted_jobs, &scripted_driver, NULL);
    return 0;
}

static int tear_down(void **state)
{
    struct rig *rig = *state;

    free(rig->context);
    rig_free(rig);
    return 0;
}

static struct client_usage *add(struct rig *rig, enum client_source source, int pid,
                                const char *app, double busy)
{
    struct script *script = rig->context;
    struct client_usage *usage = &script->usages[source][script->counts[source]++];
    bool driver = source == CLIENTS_FROM_DRIVER;
    enum engine engine = driver ? ENGINE_FRAGMENT : ENGINE_ANY;

    *usage = (struct client_usage){
        .process = {.pid = pid, .start_ticks = 1, .service = "s"},
        .clients = driver,
        .engines = busy >= 0 ? ENGINE_BIT(engine) : 0,
        .memory_bytes = driver ? 4096 : -1,
    };
    usage->busy_seconds[engine] = busy;
    text_copy(usage->process.app, sizeof(usage->process.app), app);
    return usage;
}

static void add_numbered(struct rig *rig, int first, int count, double busy)
{
    for (int pid = first; pid < first + count; pid++) {
        char name[16];

        text_format(name, sizeof(name), "app%d", pid);
        add(rig, CLIENTS_FROM_DRIVER, pid, name, busy);
    }
}

static double busy(const struct rig *rig, const char *app, const char *engine)
{
    return rig_value(rig, METRIC_APP_BUSY, LABELS("0", app, "s", engine));
}

static unsigned count_named(const struct rig *rig, enum metric metric, const char *format, int last)
{
    unsigned count = 0;

    for (int pid = 1; pid <= last; pid++) {
        char name[16];

        text_format(name, sizeof(name), "%s%d", format, pid);
        count += rig_has(rig, metric, LABELS("0", name));
    }
    return count;
}

static void totals_outlive_a_process_and_then_expire(void **state)
{
    struct rig *rig = *state;
    struct script *script = rig->context;

    add(rig, CLIENTS_FROM_DRIVER, 10, "game", 0.25);
    add(rig, CLIENTS_FROM_DRIVER, 11, "game", 0.25);
    rig_run(rig, 4 * SECOND);
    assert_near(rig_value(rig, METRIC_APP_MEMORY, LABELS("0", "game")), 8192, 0);
    assert_near(rig_value(rig, METRIC_CLIENT_BUSY, LABELS("0", "11", "game")), 1, 1e-9);
    script->counts[CLIENTS_FROM_DRIVER] = 0;
    rig_run(rig, 590 * SECOND);
    assert_near(busy(rig, "game", "fragment"), 2, 1e-9);
    assert_false(rig_has(rig, METRIC_CLIENT_INFO, LABELS("0")));
    rig_run(rig, 20 * SECOND);
    assert_false(rig_has(rig, METRIC_APP_BUSY, LABELS("0")));
}

static void the_rest_fold_into_other_and_nothing_is_lost(void **state)
{
    struct rig *rig = *state;

    add_numbered(rig, 1, 80, 0.01);
    struct client_usage *impostor = add(rig, CLIENTS_FROM_DRIVER, 99, "other", 0.1);
    text_copy(impostor->process.service, sizeof(impostor->process.service), "other");
    rig_run(rig, 20 * SECOND);
    assert_int_equal(count_named(rig, METRIC_APP_BUSY, "app", 80), 15);
    assert_int_equal(count_named(rig, METRIC_CLIENT_INFO, "", 99), 64);
    assert_true(rig_has(rig, METRIC_CLIENT_INFO, LABELS("0", "99")));
    assert_near(rig_value(rig, METRIC_APP_BUSY, LABELS("0", "other", "other")), 20 * 0.75, 1e-9);
    assert_near(rig_value(rig, METRIC_APP_MEMORY, LABELS("0", "other")), 66 * 4096, 0);
    assert_near(rig_value(rig, METRIC_CLIENTS, LABELS("0")), 81, 0);
}

static void a_heavy_newcomer_displaces_an_idler(void **state)
{
    struct rig *rig = *state;

    add_numbered(rig, 1, 30, 0);
    rig_run(rig, 30 * SECOND);
    add(rig, CLIENTS_FROM_DRIVER, 99, "game", 0.3);
    rig_run(rig, 4 * SECOND);
    assert_near(busy(rig, "game", "fragment"), 0.9, 1e-9);
    assert_near(rig_value(rig, METRIC_APP_BUSY, LABELS("0", "other")), 0.3, 1e-9);
}

static void a_stream_of_new_names_makes_new_series_slowly(void **state)
{
    struct rig *rig = *state;
    struct script *script = rig->context;
    unsigned ever_shown = 0;

    for (int pid = 1; pid <= 200; pid += 2) {
        script->counts[CLIENTS_FROM_DRIVER] = 0;
        add_numbered(rig, pid, 2, 0.4);
        rig_run(rig, 2 * SECOND);
        ever_shown += count_named(rig, METRIC_APP_MEMORY, "app", 200);
        assert_in_range(count_named(rig, METRIC_APP_BUSY, "app", 200), 1, 15);
    }
    assert_in_range(ever_shown, 16, 15 + 200 / 5);
}

static void names_that_are_equal_after_repair_are_one_group(void **state)
{
    struct rig *rig = *state;

    add(rig, CLIENTS_FROM_DRIVER, 10, "x\xff", 0.25);
    add(rig, CLIENTS_FROM_DRIVER, 11, "x\xc3", 0.5);
    rig_run(rig, 2 * SECOND);
    assert_near(busy(rig, "x\xef\xbf\xbd", "fragment"), 1.5, 1e-9);
    assert_near(rig_value(rig, METRIC_APP_MEMORY, LABELS("0", "x\xef\xbf\xbd")), 8192, 0);
}

static void time_never_comes_from_two_sources(void **state)
{
    struct rig *rig = *state;

    add(rig, CLIENTS_FROM_JOBS, 10, "game", 0.5);
    rig_run(rig, 3 * SECOND);
    /* The driver finds it late, counts from zero, and adds the time that its jobs waited. */
    struct client_usage *driver = add(rig, CLIENTS_FROM_DRIVER, 10, "game", 3);
    rig_run(rig, SECOND);
    driver->busy_seconds[ENGINE_FRAGMENT] = 0.75;
    rig_run(rig, 4 * SECOND);
    assert_near(busy(rig, "game", "any"), 4, 1e-9);
    assert_false(rig_has(rig, METRIC_APP_BUSY, LABELS("0", "game", "s", "fragment")));
    ((struct script *)rig->context)->counts[CLIENTS_FROM_JOBS] = 0;
    rig_run(rig, 4 * SECOND);
    assert_near(busy(rig, "game", "any") + busy(rig, "game", "fragment"), 7, 1e-9);
}

static void cpu_time_counts_once_and_not_across_a_reused_pid(void **state)
{
    struct rig *rig = *state;
    struct process *seen[] = {&add(rig, CLIENTS_FROM_DRIVER, 10, "game", -1)->process,
                              &add(rig, CLIENTS_FROM_JOBS, 10, "game", 0.5)->process};

    for (int second = 0; second < 8; second++) {
        for (size_t i = 0; i < COUNT_OF(seen); i++) {
            seen[i]->start_ticks = second < 4 ? 1 : 2;
            seen[i]->cpu_seconds = (second < 4 ? 100 : 900) + second;
        }
        rig_run(rig, SECOND);
    }
    assert_near(rig_value(rig, METRIC_APP_CPU, LABELS("0", "game")), 6, 1e-9);
}

static void a_source_that_stops_is_not_served(void **state)
{
    struct rig *rig = *state;
    struct script *script = rig->context;

    add(rig, CLIENTS_FROM_DRIVER, 10, "game", 0.5);
    rig_run(rig, 2 * SECOND);
    script->silent[CLIENTS_FROM_DRIVER] = script->silent[CLIENTS_FROM_JOBS] = true;
    rig_run(rig, 5 * SECOND);
    for (enum metric metric = METRIC_CLIENTS; metric <= METRIC_CLIENT_CPU; metric++)
        assert_false(rig_has(rig, metric, LABELS("0")));
    script->silent[CLIENTS_FROM_DRIVER] = false;
    rig_run(rig, SECOND);
    assert_near(busy(rig, "game", "fragment"), 1.5, 1e-9);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(totals_outlive_a_process_and_then_expire),
        TEST(the_rest_fold_into_other_and_nothing_is_lost),
        TEST(a_heavy_newcomer_displaces_an_idler),
        TEST(a_stream_of_new_names_makes_new_series_slowly),
        TEST(names_that_are_equal_after_repair_are_one_group),
        TEST(time_never_comes_from_two_sources),
        TEST(cpu_time_counts_once_and_not_across_a_reused_pid),
        TEST(a_source_that_stops_is_not_served),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
