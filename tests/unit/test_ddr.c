#include <errno.h>

#include "common/text.h"
#include "tests/unit/support/fake_perf.h"

extern const struct collector ddr_collector;

#define DDR_HAS(perf, problem) rig_has_problem((perf)->rig, COLLECTOR_DDR, problem)

static struct fake_perf *chip(const char *pmu)
{
    struct fake_perf *perf = fake_perf_new((const unsigned[]){PART_A53, PART_A53}, 2);

    fake_perf_add_pmu(perf, (struct fake_pmu){pmu, 11, CPU_BIT(0), 8, UINT64_MAX}, NULL);
    fake_perf_write(perf, pmu, "cpumask", "0");
    fake_perf_write(perf, pmu, "format/event", "config:0-7");
    perf->rates[1] = 3e8;
    perf->rates[2] = 1e8;
    return perf;
}

static void add_event(struct fake_perf *perf, const char *event, const char *code,
                      const char *scale)
{
    const char *const files[][2] = {{"", code}, {".unit", "MB"}, {".scale", scale}};
    char file[64];

    for (size_t i = 0; i < COUNT_OF(files); i++) {
        text_format(file, sizeof(file), "events/%s%s", event, files[i][0]);
        fake_perf_write(perf, perf->pmus[0].name, file, files[i][1]);
    }
}

static struct fake_perf *rockchip(void)
{
    struct fake_perf *perf = chip("rockchip_ddr");

    add_event(perf, "read-bytes", "event=0x1", "9.536743164e-07");
    add_event(perf, "write-bytes", "event=0x2", "9.536743164e-07");
    return perf;
}

static struct rig *run(struct fake_perf *perf, int seconds)
{
    rig_start(perf->rig, &ddr_collector, NULL);
    rig_run(perf->rig, seconds * SECOND);
    return perf->rig;
}

static void rockchip_counts_bytes_each_way(void **state)
{
    struct fake_perf *perf = rockchip();
    struct rig *rig = run(perf, 100);

    (void)state;
    assert_near(rig_value(rig, METRIC_DDR_BYTES, LABELS("read")), 3e10, 0);
    assert_near(rig_value(rig, METRIC_DDR_BANDWIDTH, LABELS("write")), 1e8, 1);
    assert_int_equal(perf->reads, 101);
    fake_perf_free(perf);
}

static void amlogic_counts_16_bytes_and_survives_another_user(void **state)
{
    struct fake_perf *perf = chip("meson_ddr_bw");

    (void)state;
    add_event(perf, "total_rw_bytes", "event=0x01", "1.52587890625e-05");
    struct rig *rig = run(perf, 5);
    assert_near(rig_value(rig, METRIC_DDR_BANDWIDTH, LABELS("read_write")), 16 * 3e8, 1);

    /* Its start sets our count back to 0, and its end stops it. */
    fake_perf_jump(perf, 0, 1, -5 * 3e8);
    rig_run(rig, SECOND);
    assert_false(rig_has(rig, METRIC_DDR_BYTES, LABELS("read_write")));
    rig_run(rig, SECOND);
    assert_near(rig_value(rig, METRIC_DDR_BYTES, LABELS("read_write")), 6 * 16 * 3e8, 0);
    perf->rates[1] = 0;
    rig_run(rig, SECOND);
    assert_false(rig_has(rig, METRIC_DDR_BANDWIDTH, LABELS("read_write")));
    assert_true(DDR_HAS(perf, PROBLEM_NOT_COUNTING));
    perf->rates[1] = 1e6;
    rig_run(rig, 120 * SECOND);
    assert_int_equal(perf->opens, 2);
    assert_near(rig_value(rig, METRIC_DDR_BANDWIDTH, LABELS("read_write")), 16e6, 1);
    fake_perf_free(perf);
}

static void jumps_and_dead_counters_are_absent(void **state)
{
    struct fake_perf *perf = rockchip();

    (void)state;
    perf->rates[2] = 0;
    struct rig *rig = run(perf, 2);
    assert_false(rig_has(rig, METRIC_DDR_BYTES, LABELS("write")));
    fake_perf_jump(perf, 0, 1, 1e15);
    rig_run(rig, 2 * SECOND);
    assert_near(rig_value(rig, METRIC_DDR_BYTES, LABELS("read")), 9e8, 0);
    fake_perf_free(perf);
}

static void an_unknown_unit_gives_nothing(void **state)
{
    static const char *const faults[][2] = {
        {"events/write-bytes.unit", "GB"}, {"events/write-bytes.scale", "nan"},
        {"events/write-bytes.scale", ""},  {"events/write-bytes", "event=0x100"},
        {"events/write-bytes", "event=?"}, {"cpumask", ""},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        struct fake_perf *perf = rockchip();

        fake_perf_write(perf, "rockchip_ddr", faults[i][0], faults[i][1]);
        assert_false(rig_has(run(perf, 2), METRIC_DDR_BYTES, LABELS("write")));
        assert_true(DDR_HAS(perf, PROBLEM_BAD_DATA));
        fake_perf_free(perf);
    }
}

static void says_why_it_is_off(void **state)
{
    struct fake_perf *perf = chip("imx8_ddr0");

    (void)state;
    assert_false(rig_has(run(perf, 1), METRIC_COLLECTOR_UP, LABELS("ddr")));
    assert_true(DDR_HAS(perf, PROBLEM_NOT_PRESENT));
    fake_perf_free(perf);

    perf = rockchip();
    perf->open_error = -EACCES;
    run(perf, 1);
    assert_true(DDR_HAS(perf, PROBLEM_NO_PERMISSION));
    fake_perf_free(perf);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rockchip_counts_bytes_each_way),
        cmocka_unit_test(amlogic_counts_16_bytes_and_survives_another_user),
        cmocka_unit_test(jumps_and_dead_counters_are_absent),
        cmocka_unit_test(an_unknown_unit_gives_nothing),
        cmocka_unit_test(says_why_it_is_off),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
