#include <errno.h>
#include <string.h>

#include "collectors/pmu/events.h"
#include "collectors/pmu/perf_sysfs.h"
#include "common/text.h"
#include "tests/unit/support/fake_perf.h"

extern const struct collector pmu_collector;

#define PMU_HAS(perf, problem) rig_has_problem((perf)->rig, COLLECTOR_PMU, problem)

/* Four A53s and two A72s, as on the RK3399. */
static struct fake_perf *big_little(void)
{
    static const unsigned parts[] = {PART_A53, PART_A53, PART_A53, PART_A53, PART_A72, PART_A72};
    struct fake_perf *perf = fake_perf_new(parts, 6);

    fake_perf_add_arm_pmu(perf, "armv8_cortex_a53", "0-3", 6);
    fake_perf_add_arm_pmu(perf, "armv8_cortex_a72", "4-5", 6);
    return perf;
}

static struct rig *run(struct fake_perf *perf, int seconds)
{
    rig_start(perf->rig, &pmu_collector, NULL);
    rig_run(perf->rig, seconds * SECOND);
    return perf->rig;
}

static void choose(struct fake_perf *perf, const char *events)
{
    text_copy(perf->rig->settings.pmu_events, sizeof(perf->rig->settings.pmu_events), events);
}

static double cycles(const struct rig *rig, const char *cpu)
{
    return rig_value(rig, METRIC_CPU_CYCLES, LABELS(cpu));
}

static void counts_each_cpu_on_its_own_pmu(void **state)
{
    struct fake_perf *perf = big_little();
    struct rig *rig = run(perf, 10);

    (void)state;
    assert_near(cycles(rig, "0"), 10e9, 1);
    assert_near(cycles(rig, "5"), 15e9, 1);
    assert_near(rig_value(rig, METRIC_CPU_INSTRUCTIONS, LABELS("4")), 7e9, 1);
    assert_near(rig_value(rig, METRIC_CPU_CACHE_MISSES, LABELS("0", "l1d")), 3e7, 1);
    assert_near(rig_value(rig, METRIC_CPU_CACHE_MISSES, LABELS("0", "l2")), 2e6, 1);
    assert_near(rig_value(rig, METRIC_CPU_BRANCH_MISSES, LABELS("0")), 1e7, 1);
    assert_near(rig_value(rig, METRIC_CPU_IPC, LABELS("5")), 0.5, 1e-9);
    assert_near(rig_value(rig, METRIC_CPU_PMU_RUNNING, LABELS("5")), 1, 0);
    assert_false(rig_has(rig, METRIC_COLLECTOR_PROBLEM, LABELS("pmu")));
    assert_false(rig_has(rig, METRIC_CPU_EVENTS, LABELS("0")));
    /* One interrupt for each CPU and sample. */
    assert_int_equal(perf->reads, 6 * 11);
    assert_int_equal(perf->opens, 6 * 5);
    fake_perf_free(perf);
}

static void eight_armv7_cpus_fit_their_counters_and_the_share(void **state)
{
    static const unsigned parts[] = {PART_A7,  PART_A7,  PART_A7,  PART_A7,
                                     PART_A15, PART_A15, PART_A15, PART_A15};
    struct fake_perf *perf = fake_perf_new(parts, 8);
    unsigned series = 0;

    (void)state;
    fake_perf_add_arm_pmu(perf, "armv7_cortex_a7", "0-3", 4);
    fake_perf_add_arm_pmu(perf, "armv7_cortex_a15", "4-7", 6);
    struct rig *rig = run(perf, 2);
    assert_near(cycles(rig, "7"), 3.4e9, 1);
    assert_int_equal(perf->reads, 8 * 3);
    for (unsigned i = 0; i < rig->metrics->header.row_count; i++)
        series += metric_table[rig->metrics->rows[i].metric].collector == COLLECTOR_PMU;
    assert_int_equal(series, 8 * 7);
    assert_true(series <= collector_table[COLLECTOR_PMU].share);
    fake_perf_free(perf);
}

static void finds_a_cpus_pmu_where_the_kernel_does_not_say(void **state)
{
    struct fake_perf *perf = big_little();

    (void)state;
    rig_remove(perf->rig, PMU_DIRECTORY "/armv8_cortex_a53/cpus");
    rig_remove(perf->rig, PMU_DIRECTORY "/armv8_cortex_a72/cpus");
    rig_remove(perf->rig, PMU_DIRECTORY "/armv8_cortex_a72/events");
    struct rig *rig = run(perf, 1);
    assert_near(cycles(rig, "0"), 1e9, 1);
    assert_near(rig_value(rig, METRIC_CPU_CACHE_MISSES, LABELS("5", "l2")), 3e5, 1);
    fake_perf_free(perf);
}

static void scales_each_interval_by_its_own_share(void **state)
{
    struct fake_perf *perf = big_little();
    struct rig *rig = run(perf, 5);

    (void)state;
    perf->running_share = 0.25;
    perf->rates[FAKE_CYCLES] = 2e8;
    rig_run(rig, 5 * SECOND);
    assert_near(cycles(rig, "0"), 6e9, 20);
    assert_near(rig_value(rig, METRIC_CPU_PMU_RUNNING, LABELS("0")), 0.625, 1e-6);

    perf->running_share = 0;
    rig_run(rig, SECOND);
    assert_false(rig_has(rig, METRIC_CPU_CYCLES, LABELS("0")));
    assert_true(PMU_HAS(perf, PROBLEM_IN_USE));
    perf->running_share = 1;
    rig_run(rig, SECOND);
    assert_near(cycles(rig, "0"), 6.2e9, 20);
    fake_perf_free(perf);
}

static void check_hotplug(const char *events)
{
    struct fake_perf *perf = big_little();

    choose(perf, events);
    fake_perf_set_online(perf, 5, false);
    struct rig *rig = run(perf, 2);
    assert_false(rig_has(rig, METRIC_CPU_CYCLES, LABELS("5")));
    fake_perf_set_online(perf, 5, true);
    fake_perf_set_online(perf, 1, false);
    rig_run(rig, 2 * SECOND);
    assert_near(cycles(rig, "5"), 1.5e9, 1);
    assert_false(rig_has(rig, METRIC_CPU_CYCLES, LABELS("1")));
    assert_false(rig_has(rig, METRIC_COLLECTOR_PROBLEM, LABELS("pmu")));

    unsigned opens = perf->opens;
    rig_run(rig, 5 * SECOND);
    assert_int_equal(perf->opens, opens);
    fake_perf_set_online(perf, 1, true);
    /* This one is back before any sample sees it gone. */
    fake_perf_set_online(perf, 2, false);
    fake_perf_set_online(perf, 2, true);
    rig_run(rig, 3 * SECOND);
    assert_near(cycles(rig, "1"), 4 * 1.1e9, 1);
    assert_near(cycles(rig, "2"), 11 * 1.2e9, 1);
    assert_near(cycles(rig, "0"), 12e9, 1);
    fake_perf_free(perf);
}

static void follows_cpus_that_come_and_go(void **state)
{
    (void)state;
    check_hotplug("");
    /* A lone event cannot be ungrouped, so only its frozen time gives it away. */
    check_hotplug("cycles");
}

static void events_that_a_core_lacks_are_absent(void **state)
{
    struct fake_perf *perf = big_little();

    (void)state;
    rig_remove(perf->rig, PMU_DIRECTORY "/armv8_cortex_a53/events/l2d_cache_refill");
    perf->rates[FAKE_BRANCH_MISSES] = 0;
    struct rig *rig = run(perf, 2);
    assert_false(rig_has(rig, METRIC_CPU_CACHE_MISSES, LABELS("0", "l2")));
    assert_true(rig_has(rig, METRIC_CPU_CACHE_MISSES, LABELS("4", "l2")));
    assert_false(rig_has(rig, METRIC_CPU_BRANCH_MISSES, LABELS("4")));
    assert_true(PMU_HAS(perf, PROBLEM_EVENT_MISSING));

    /* An interval can pass without a miss, but not without an instruction. */
    perf->rates[FAKE_L1D_MISSES] = perf->rates[FAKE_INSTRUCTIONS] = 0;
    rig_run(rig, SECOND);
    assert_near(rig_value(rig, METRIC_CPU_CACHE_MISSES, LABELS("0", "l1d")), 6e6, 1);
    assert_false(rig_has(rig, METRIC_CPU_INSTRUCTIONS, LABELS("0")));
    assert_false(rig_has(rig, METRIC_CPU_IPC, LABELS("0")));

    perf->rates[FAKE_CYCLES] = 0;
    rig_run(rig, SECOND);
    assert_false(rig_has(rig, METRIC_CPU_CYCLES, LABELS("0")));
    assert_false(rig_has(rig, METRIC_CPU_CACHE_MISSES, LABELS("0")));
    assert_true(PMU_HAS(perf, PROBLEM_NOT_COUNTING));
    fake_perf_free(perf);
}

static void drops_intervals_with_absurd_counts(void **state)
{
    static const struct {
        uint64_t event;
        double amount;
    } jumps[] = {{FAKE_CYCLES, 2147483648.0}, {FAKE_L2_MISSES, 1e15}, {FAKE_INSTRUCTIONS, -6e8}};
    const char *top = CPU_DIRECTORY "/cpu0/cpufreq/cpuinfo_max_freq";
    struct fake_perf *perf = big_little();

    (void)state;
    rig_write(perf->rig, top, "1000000\n");
    struct rig *rig = run(perf, 1);
    for (size_t i = 0; i < COUNT_OF(jumps); i++) {
        fake_perf_jump(perf, 0, jumps[i].event, jumps[i].amount);
        rig_run(rig, SECOND);
        assert_false(rig_has(rig, METRIC_CPU_CYCLES, LABELS("0")));
        assert_true(rig_has(rig, METRIC_CPU_CYCLES, LABELS("1")));
        assert_true(PMU_HAS(perf, PROBLEM_IMPLAUSIBLE));
    }
    rig_write(rig, top, "2000000\n");
    perf->rates[FAKE_CYCLES] = 2e9;
    rig_run(rig, SECOND);
    assert_near(cycles(rig, "0"), 3e9, 1);
    fake_perf_free(perf);
}

static void no_pmu_is_no_fault(void **state)
{
    struct fake_perf *perf = fake_perf_new((const unsigned[]){PART_A53}, 1);

    (void)state;
    perf->release = "3.10.82";
    fake_perf_write(perf, "arm_dsu_0", "type", "9");
    assert_false(rig_has(run(perf, 2), METRIC_COLLECTOR_UP, LABELS("pmu")));
    assert_true(PMU_HAS(perf, PROBLEM_NO_PMU));
    assert_int_equal(perf->opens, 0);
    fake_perf_free(perf);
}

static void a_refusal_names_the_capability(void **state)
{
    static const struct {
        int level;
        const char *detail;
    } cases[] = {
        {3, "with perf_event_paranoid at 3, perf_event_open needs CAP_SYS_ADMIN"},
        {2, "with perf_event_paranoid at 2, perf_event_open needs CAP_PERFMON (CAP_SYS_ADMIN "
            "before Linux 5.8)"},
        {-1, "a system call filter or a security module forbids perf_event_open"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct fake_perf *perf = big_little();

        perf->open_error = -EACCES;
        rig_write(perf->rig, "/proc/sys/kernel/perf_event_paranoid", "%d\n", cases[i].level);
        struct rig *rig = run(perf, 0);
        assert_true(
            rig_has(rig, METRIC_PROBLEM_DETAIL, LABELS("pmu", "no_permission", cases[i].detail)));
        perf->open_error = 0;
        rig_run(rig, 120 * SECOND);
        assert_true(cycles(rig, "0") > 0);
        fake_perf_free(perf);
    }
}

static void x86_uses_its_own_numbers(void **state)
{
    struct fake_perf *perf = fake_perf_new((const unsigned[]){0, 0}, 2);

    (void)state;
    fake_perf_add_pmu(perf, (struct fake_pmu){"cpu", 4, 3, 4, 0x3c}, NULL);
    fake_perf_write(perf, "cpu", "format/event", "config:0-7,32-35");
    fake_perf_write(perf, "cpu", "format/umask", "config:8-15");
    fake_perf_write(perf, "cpu", "events/cpu-cycles", "event=0x3c");
    fake_perf_write(perf, "cpu", "events/instructions", "event=0xc0,umask=0x00");
    fake_perf_write(perf, "cpu", "events/branch-misses", "event=0xc5");
    rig_write(perf->rig, CPU_DIRECTORY "/cpu0/cpufreq/cpuinfo_max_freq", "500000\n");
    perf->rates[0xc0] = 3e9;
    perf->rates[0xc5] = 7;
    struct rig *rig = run(perf, 1);
    assert_near(rig_value(rig, METRIC_CPU_IPC, LABELS("0")), 3, 1e-9);
    assert_near(rig_value(rig, METRIC_CPU_BRANCH_MISSES, LABELS("0")), 7, 0);
    assert_false(rig_has(rig, METRIC_CPU_CACHE_MISSES, LABELS("0")));
    fake_perf_free(perf);
}

static void chosen_events_replace_the_default_ones(void **state)
{
    struct fake_perf *perf = big_little();

    (void)state;
    choose(perf, "Stall-Backend,instructions,r13,0x13,ref-cycles,0x10013,1,2,4,5,6,7");
    fake_perf_write(perf, "armv8_cortex_a72", "events/stall_backend", "event=0x0024");
    perf->rates[0x24] = perf->rates[0x13] = perf->rates[7] = 1000;
    struct rig *rig = run(perf, 2);
    assert_near(rig_value(rig, METRIC_CPU_EVENTS, LABELS("5", "stall_backend")), 3000, 0);
    assert_false(rig_has(rig, METRIC_CPU_EVENTS, LABELS("0", "stall_backend")));
    assert_near(rig_value(rig, METRIC_CPU_EVENTS, LABELS("0", "0x13")), 2000, 0);
    /* This one is in a second group. */
    assert_near(rig_value(rig, METRIC_CPU_EVENTS, LABELS("0", "0x07")), 2000, 0);
    assert_near(rig_value(rig, METRIC_CPU_IPC, LABELS("0")), 0.5, 1e-9);
    assert_false(rig_has(rig, METRIC_CPU_BRANCH_MISSES, LABELS("0")));
    assert_true(rig_has(rig, METRIC_PROBLEM_DETAIL,
                        LABELS("pmu", "event_not_counted",
                               "not counted on every CPU: stall_backend, ref_cycles, 0x10013, "
                               "0x01, 0x02, 0x04, 0x05, 0x06")));
    fake_perf_free(perf);
}

static void bad_events_are_refused_with_a_hint(void **state)
{
    static const char *const cases[][2] = {
        {"stall_bakend", "did you mean stall_backend?"},
        {"0x08,instrucions", "did you mean instructions?"},
        {"0xg", "neither"},
        {"0x", "neither"},
        {"0x11112222333344445", "neither"},
        {"../type", "neither"},
        {"cycles instructions", "neither"},
        {"a_name_that_is_longer_than_any_that_a_kernel_has_ever_had", "neither"},
        {"1,2,3,4,5,6,7,8,9,10,11,12,13", "more than 12"},
    };
    struct event_list list;
    char fault[256];

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(events_parse(cases[i][0], &list, fault, sizeof(fault)), -EINVAL);
        assert_non_null(strstr(fault, cases[i][1]));
    }
    assert_int_equal(
        events_parse("cpu-cycles,CYCLES,l2i_cache_refill", &list, fault, sizeof(fault)), 0);
    assert_int_equal(list.count, 2);
}

static void formats_place_bits(void **state)
{
    struct event_code code = {0};

    (void)state;
    assert_int_equal(perf_format_place("config:0-7,32-35", 0x1c2, &code), 0);
    assert_int_equal(perf_format_place("config2:63", 1, &code), 0);
    assert_true(code.config[0] == UINT64_C(0x1000000c2) && code.config[2] == UINT64_C(1) << 63);
    assert_int_equal(perf_format_place("config1:0-3", 16, &code), -EBADMSG);
    assert_int_equal(perf_format_place("config:0-64", 1, &code), -EBADMSG);
    assert_int_equal(perf_format_place("config3:0", 1, &code), -EBADMSG);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_each_cpu_on_its_own_pmu),
        cmocka_unit_test(eight_armv7_cpus_fit_their_counters_and_the_share),
        cmocka_unit_test(finds_a_cpus_pmu_where_the_kernel_does_not_say),
        cmocka_unit_test(scales_each_interval_by_its_own_share),
        cmocka_unit_test(follows_cpus_that_come_and_go),
        cmocka_unit_test(events_that_a_core_lacks_are_absent),
        cmocka_unit_test(drops_intervals_with_absurd_counts),
        cmocka_unit_test(no_pmu_is_no_fault),
        cmocka_unit_test(a_refusal_names_the_capability),
        cmocka_unit_test(x86_uses_its_own_numbers),
        cmocka_unit_test(chosen_events_replace_the_default_ones),
        cmocka_unit_test(bad_events_are_refused_with_a_hint),
        cmocka_unit_test(formats_place_bits),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
