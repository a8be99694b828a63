/* Captures from earlier releases must open for ever. Never record these files again. */
#include <stdlib.h>

#include "collectors/kernel/capture.h"
#include "common/log.h"
#include "tests/unit/support/rig.h"

#define LOOPS 3

static void keep(void *copy, const struct snapshot *metrics, const struct snapshot *private_rows)
{
    (void)private_rows;
    snapshot_copy(copy, metrics);
}

static double value_of(const struct snapshot *snapshot, enum metric metric,
                       const char *const *labels)
{
    const double *value = snapshot_find(snapshot, metric, labels);

    if (!value)
        fail_msg("%s is absent", metric_table[metric].name);
    return value ? *value : 0;
}

/* The T860 of the virtual board at 800 MHz, with ten jobs of 25 ms. It printed these totals. */
static void assert_version_1_totals(const struct snapshot *snapshot, double loops)
{
    const struct {
        enum metric metric;
        const char *const *labels;
        double total, tolerance;
    } totals[] = {
        {METRIC_ACTIVE_CYCLES, LABELS("0"), 200000000, 0},
        {METRIC_BUS_BYTES, LABELS("0", "read"), 129163456, 0},
        {METRIC_PIXELS, LABELS("0"), 688780032, 0},
        {METRIC_JOBS, LABELS("0", "fragment"), 10, 0},
        {METRIC_CPU_CYCLES, LABELS("1"), 2739471653, 0},
        {METRIC_HWCNT_OBSERVED, LABELS("0"), 2.6905604, 1e-6},
        {METRIC_POWERED, LABELS("0"), 2.691, 1e-3},
        {METRIC_BUSY_SECONDS, LABELS("0"), 0.255301136, 1e-3},
        {METRIC_COLLECTOR_ERRORS, LABELS("hwcnt"), 0, 0},
    };

    for (size_t i = 0; i < COUNT_OF(totals); i++)
        assert_near(value_of(snapshot, totals[i].metric, totals[i].labels) / loops, totals[i].total,
                    totals[i].tolerance);
}

static void test_version_1(void **state)
{
    const int passes = 13;
    struct settings settings;
    struct snapshot *snapshot = calloc(1, sizeof(*snapshot));
    struct monitor_plan plan = {
        .env = {.settings = &settings, .replay = true}, .publish = keep, .context = snapshot};
    struct monitor *monitor = NULL;

    (void)state;
    log_configure(LOG_LEVEL_WARN, false);
    settings_set_defaults(&settings);
    assert_int_equal(
        replay_kernel_new("tests/captures/version-1.capture", &settings, &plan.env.kernel), 0);
    assert_int_equal(monitor_new(&plan, &monitor), 0);
    for (int loop = 1; loop <= LOOPS; loop++) {
        for (int pass = 0; pass < passes; pass++)
            monitor_step(monitor);
        assert_version_1_totals(snapshot, loop);
    }
    monitor_free(monitor);
    free(snapshot);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_version_1)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
