/* Utgard's multiplexed counters on the simulated driver, and the replay of a capture of it. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "collectors/kernel/capture.h"
#include "collectors/utgard/caches.h"
#include "tests/unit/support/fake_utgard.h"
#include "tests/unit/support/scrubbed.h"

#define GPU0 LABELS("0")
#define READ LABELS("0", "read")
#define L2_SOURCE(counter) UTGARD_FILES "/l2/l20/counter_src" #counter
#define GP_SOURCE UTGARD_FILES "/profiling/gp/counter_src0"

static const struct utgard_workload sixty_hertz = {SECOND / 60, 2 * MILLISECOND, 6 * MILLISECOND};

static long selected(struct fake_utgard *fake, const char *path)
{
    return strtol(rig_contents(fake->rig, path), NULL, 10);
}

static void check_total(struct fake_utgard *fake, enum metric metric, const char *const *labels,
                        double expected, double tolerance)
{
    assert_near(rig_value(fake->rig, metric, labels) / expected, 1, tolerance);
}

static void run_sixty_hertz(struct fake_utgard *fake, int64_t ns)
{
    fake_utgard_start(fake);
    fake_utgard_load(fake, sixty_hertz);
    fake_utgard_run(fake, ns);
}

static void l2_totals_cover_the_observed_time(void **state)
{
    struct fake_utgard *fake = *state;
    struct rig *rig = fake->rig;
    double hits = fake_event_rate(0x14), misses = fake_event_rate(0x15);

    fake_utgard_set_caches(fake, 3);
    run_sixty_hertz(fake, 60 * SECOND);
    double work = 3 * 0.48 * rig_value(rig, METRIC_HWCNT_OBSERVED, GPU0);

    assert_near(rig_value(rig, METRIC_HWCNT_OBSERVED, GPU0), 60, 1e-6);
    check_total(fake, METRIC_BUS_WORDS, READ, work * fake_event_rate(0x0a), 0.01);
    check_total(fake, METRIC_BUS_WORDS, LABELS("0", "write"), work * fake_event_rate(0x0b), 0.01);
    check_total(fake, METRIC_L2_LOOKUPS, READ, work * (hits + misses), 0.01);
    check_total(fake, METRIC_L2_MISS_RATIO, READ, misses / (hits + misses), 1e-4);
    assert_near(rig_value(rig, METRIC_HWCNT_RUNNING, LABELS("0", "l2_bus")), 0.5, 0.15);
    assert_false(rig_has(rig, METRIC_BUS_BYTES, GPU0));
    assert_false(rig_has(rig, METRIC_PRIMITIVES, GPU0));
    assert_int_equal(selected(fake, GP_SOURCE), -1);
}

/* Two regular turns would take as long as the first period. In the second the turns end. */
static void bursts_are_counted_without_bias(void **state)
{
    static const int64_t periods[] = {2 * SECOND, 7300 * MILLISECOND};

    for (size_t i = 0; i < COUNT_OF(periods); i++) {
        assert_int_equal(fake_utgard_teardown(state), 0);
        assert_int_equal(fake_utgard_setup(state), 0);
        struct fake_utgard *fake = *state;

        fake->rig->settings.collector_on[COLLECTOR_JOBS] = false;
        fake_utgard_start(fake);
        fake_utgard_load(fake, (struct utgard_workload){periods[i], SECOND / 10, SECOND / 2});
        fake_utgard_run(fake, 2000 * periods[i]);
        check_total(fake, METRIC_BUS_WORDS, READ, fake->frames * 0.6 * fake_event_rate(0x0a), 0.1);
    }
}

/* What the first pair counts in a second in which the counter goes from one value to another. */
static double count_step(struct fake_utgard *fake, double from, double to)
{
    struct caches caches = {0};
    struct unit_estimate estimate = {.unit = UNIT_L2};

    fake_utgard_select(fake, 0, 0x0a);
    fake_utgard_select(fake, 1, 0x0b);
    fake->cache_counters[0][0].value = from;
    assert_int_equal(caches_open(&caches, &fake->rig->kernel), 0);
    assert_int_equal(caches_read(&caches, &fake->rig->kernel), 1);
    caches_begin(&caches, fake->rig->now_ns);
    fake->rig->now_ns += SECOND;
    fake->cache_counters[0][0].value = to;
    assert_int_equal(caches_read(&caches, &fake->rig->kernel), 1);
    assert_true(caches_count(&caches, &estimate));
    caches_close(&caches);
    return estimate.pairs[0].counted_seconds > 0 ? estimate.pairs[0].increase[0] : -1;
}

static void an_idle_gpu_keeps_its_series(void **state)
{
    struct fake_utgard *fake = *state;

    run_sixty_hertz(fake, 5 * SECOND);
    fake_utgard_load(fake, (struct utgard_workload){0});
    fake_utgard_run(fake, 5 * SECOND);
    double words = rig_value(fake->rig, METRIC_BUS_WORDS, READ);
    double lookups = rig_value(fake->rig, METRIC_L2_LOOKUPS, READ);

    for (int second = 0; second < 60; second++) {
        fake_utgard_run(fake, SECOND);
        assert_near(rig_value(fake->rig, METRIC_BUS_WORDS, READ), words, 0);
        assert_near(rig_value(fake->rig, METRIC_L2_LOOKUPS, READ), lookups, 0);
    }
}

static void a_counter_wraps(void **state)
{
    assert_near(count_step(*state, 4294967000.0, 4294967000.0 + 5e8), 5e8, 0);
}

static void a_counter_that_someone_zeroed_is_no_wrap(void **state)
{
    assert_near(count_step(*state, 5e8, 1000), -1, 0);
}

static void a_selection_of_someone_else_is_left_alone(void **state)
{
    struct fake_utgard *fake = *state;

    fake_utgard_select(fake, 1, 2);
    run_sixty_hertz(fake, 10 * SECOND);
    assert_int_equal(fake->writes, 0);
    assert_true(rig_has_problem(fake->rig, COLLECTOR_HWCNT, PROBLEM_IN_USE));
    assert_false(rig_has(fake->rig, METRIC_BUS_WORDS, GPU0));

    fake_utgard_select(fake, 1, -1);
    fake_utgard_run(fake, 15 * SECOND);
    assert_true(rig_has(fake->rig, METRIC_BUS_WORDS, GPU0));

    fake_utgard_select(fake, 1, 1);
    fake_utgard_run(fake, 3 * SECOND);
    assert_int_equal(selected(fake, L2_SOURCE(0)), -1);
    assert_int_equal(selected(fake, L2_SOURCE(1)), 1);
    assert_false(rig_has(fake->rig, METRIC_BUS_WORDS, GPU0));
}

static void a_loan_puts_every_switch_back(void **state)
{
    struct fake_utgard *fake = *state;

    fake_utgard_enable_profiling(fake);
    run_sixty_hertz(fake, 3 * SECOND);
    assert_int_not_equal(selected(fake, GP_SOURCE), -1);
    atomic_store(&fake->service.counters_lent, true);
    fake_utgard_run(fake, SECOND);
    assert_int_equal(selected(fake, GP_SOURCE), -1);
    assert_int_equal(selected(fake, L2_SOURCE(1)), -1);
    assert_true(rig_has_problem(fake->rig, COLLECTOR_HWCNT, PROBLEM_LENT));
}

static void check_job_totals(struct fake_utgard *fake)
{
    double gp = fake->vertex_seconds, pp = 2 * fake->fragment_seconds;
    const struct {
        enum metric metric;
        const char *const *labels;
        double total;
    } totals[] = {
        {METRIC_ENGINE_CYCLES, LABELS("0", "vertex"), gp * fake_event_rate(0x01)},
        {METRIC_VERTICES, LABELS("0", "shaded"), gp * fake_event_rate(0x0a)},
        {METRIC_VERTICES, LABELS("0", "tiled"), gp * fake_event_rate(0x0b)},
        {METRIC_PRIMITIVES, LABELS("0", "culled"), gp * fake_event_rate(0x0e)},
        {METRIC_PRIMITIVES, LABELS("0", "visible"),
         gp * (fake_event_rate(0x0c) - fake_event_rate(0x0e))},
        {METRIC_CACHE_MISSES, LABELS("0", "vertex_loader"), gp * fake_event_rate(0x13)},
        {METRIC_ENGINE_BUS_BYTES, LABELS("0", "vertex", "write"), 8 * gp * fake_event_rate(0x07)},
        {METRIC_UNIT_CYCLES, LABELS("0", "core_fragment"), pp / 2 * fake_event_rate(0x00)},
        {METRIC_QUADS, GPU0, pp * fake_event_rate(0x1e)},
        {METRIC_FRAGMENTS, LABELS("0", "rasterized"), pp * fake_event_rate(0x1f)},
        {METRIC_FRAGMENTS, LABELS("0", "passed"), pp * fake_event_rate(0x22)},
        {METRIC_CACHE_MISSES, LABELS("0", "texture"), pp * fake_event_rate(0x36)},
        {METRIC_ENGINE_BUS_BYTES, LABELS("0", "fragment", "read"), 8 * pp * fake_event_rate(0x02)},
    };

    for (size_t i = 0; i < COUNT_OF(totals); i++)
        check_total(fake, totals[i].metric, totals[i].labels, totals[i].total, 1e-3);
}

/* The long jobs of the second workload mostly end in a later turn than they were queued in. */
static void jobs_are_counted_by_their_own_selection(void **state)
{
    struct fake_utgard *fake = *state;

    fake_utgard_enable_profiling(fake);
    run_sixty_hertz(fake, 20 * SECOND);
    assert_near(rig_value(fake->rig, METRIC_HWCNT_RUNNING, LABELS("0", "primitives")), 0.25, 0.1);
    fake_utgard_load(fake, (struct utgard_workload){SECOND, SECOND / 5, SECOND * 3 / 4});
    fake_utgard_run(fake, 20 * SECOND);
    fake_utgard_load(fake, (struct utgard_workload){0});
    fake_utgard_run(fake, 20 * SECOND);
    check_job_totals(fake);
}

static void work_that_no_pair_counted_has_no_series(void **state)
{
    struct fake_utgard *fake = *state;

    fake_utgard_enable_profiling(fake);
    run_sixty_hertz(fake, 10 * SECOND);
    assert_true(rig_has(fake->rig, METRIC_PRIMITIVES, GPU0));
    fake->app_selects = true;
    fake_utgard_run(fake, 17 * SECOND);
    assert_false(rig_has(fake->rig, METRIC_PRIMITIVES, GPU0));
    assert_near(rig_value(fake->rig, METRIC_HWCNT_RUNNING, LABELS("0", "primitives")), 0, 0);
    assert_true(rig_has(fake->rig, METRIC_BUS_WORDS, GPU0));
}

static void lost_records_are_not_observed_time(void **state)
{
    struct fake_utgard *fake = *state;
    struct rig *rig = fake->rig;

    fake_utgard_enable_profiling(fake);
    run_sixty_hertz(fake, 10 * SECOND + 500 * MILLISECOND);
    for (int i = 0; i < 2000; i++)
        tracepoints_fire(fake->tracepoints, 2, 0, "mali/mali_timeline_event", "event_id=1");
    fake_utgard_run(fake, 9500 * MILLISECOND);
    double observed = rig_value(rig, METRIC_HWCNT_OBSERVED, GPU0);

    assert_true(observed > 18 && observed < 20);
    check_total(fake, METRIC_VERTICES, LABELS("0", "shaded"),
                observed * 0.12 * fake_event_rate(0x0a), 0.005);
    check_total(fake, METRIC_BUS_WORDS, READ, observed * 0.48 * fake_event_rate(0x0a), 0.01);
}

static void keep(void *copy, const struct snapshot *metrics, const struct snapshot *private_rows)
{
    (void)private_rows;
    snapshot_copy(copy, metrics);
}

static void replay_until(const char *path, int64_t end_ns, struct snapshot *snapshot)
{
    struct settings settings;
    struct monitor_plan plan = {
        .env = {.settings = &settings, .replay = true}, .publish = keep, .context = snapshot};
    struct monitor *monitor = NULL;

    settings_set_defaults(&settings);
    assert_int_equal(replay_kernel_new(path, &settings, &plan.env.kernel), 0);
    assert_int_equal(monitor_new(&plan, &monitor), 0);
    for (int pass = 0; pass < 1000 && snapshot->header.sampled_ns < end_ns; pass++)
        monitor_step(monitor);
    monitor_free(monitor);
}

static void a_capture_replays(void **state)
{
    static const enum metric metrics[] = {METRIC_BUSY_SECONDS,   METRIC_ENGINE_SECONDS,
                                          METRIC_HWCNT_OBSERVED, METRIC_BUS_WORDS,
                                          METRIC_L2_MISS_RATIO,  METRIC_FRAGMENTS};
    struct fake_utgard *fake = *state;
    struct rig *rig = fake->rig;
    struct snapshot *replayed = calloc(1, sizeof(*replayed));
    struct recorder *recorder = NULL;
    char path[] = "/tmp/mali-capture-XXXXXX";

    close(mkstemp(path));
    assert_int_equal(recorder_new(path, &rig->settings, &rig->env.kernel, &recorder), 0);
    run_sixty_hertz(fake, 8 * SECOND);
    assert_int_equal(recorder_finish(recorder, true), 0);
    assert_capture_is_scrubbed(path, "Mali mem usage", "ffffffc8");
    replay_until(path, rig->now_ns, replayed);
    unlink(path);
    for (size_t i = 0; i < COUNT_OF(metrics) - !fake->profiling; i++) {
        const double *value = snapshot_find(replayed, metrics[i], GPU0);

        assert_non_null(value);
        /* A replay cannot see the end of a turn if nothing was counted since the last reading. */
        bool from_l2 = metrics[i] == METRIC_BUS_WORDS || metrics[i] == METRIC_L2_MISS_RATIO;
        check_total(fake, metrics[i], GPU0, value ? *value : 0, from_l2 ? 0.01 : 1e-6);
    }
    free(replayed);
}

static void a_capture_of_a_profiling_build_replays(void **state)
{
    fake_utgard_enable_profiling(*state);
    a_capture_replays(state);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, fake_utgard_setup, fake_utgard_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(l2_totals_cover_the_observed_time),
        TEST(bursts_are_counted_without_bias),
        TEST(an_idle_gpu_keeps_its_series),
        TEST(a_counter_wraps),
        TEST(a_counter_that_someone_zeroed_is_no_wrap),
        TEST(a_selection_of_someone_else_is_left_alone),
        TEST(a_loan_puts_every_switch_back),
        TEST(jobs_are_counted_by_their_own_selection),
        TEST(work_that_no_pair_counted_has_no_series),
        TEST(lost_records_are_not_observed_time),
        TEST(a_capture_replays),
        TEST(a_capture_of_a_profiling_build_replays),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
