#include <errno.h>

#include "collectors/system/cores.h"
#include "collectors/system/proc_stat.h"
#include "collectors/system/release.h"
#include "common/text.h"
#include "tests/unit/support/rig.h"

extern const struct collector system_identity_collector, cpu_clock_collector, cpu_busy_collector;

#define BOM "\xef\xbb\xbf"
#define ARM_CPU(number, part)                                                                      \
    "processor\t: " #number "\nmodel name\t: ARMv7 Processor rev 3 (v7l)\n"                        \
    "CPU implementer\t: 0x41\nCPU part\t: " #part "\n\n"

static void cpu_lists(void **state)
{
    static const char *const bad[] = {"3-1", "0,",  ",0", "0-",
                                      "a",   "0;1", "-1", "99999999999999999999"};
    struct cpu_list list;

    (void)state;
    assert_true(cpus_parse("0-2,5,63\n", &list) == 0 && list.set == (0x27 | CPU_BIT(63)) &&
                !list.beyond_limit);
    assert_true(cpus_parse("4 5 \n", &list) == 0 && list.set == 0x30);
    assert_true(cpus_parse("\n", &list) == 0 && list.set == 0);
    assert_true(cpus_parse("0-18446744073709551615", &list) == 0 && list.set == UINT64_MAX &&
                list.beyond_limit);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(cpus_parse(bad[i], &list), -EBADMSG);
    assert_string_equal(cpu_label(7).text, "7");
    assert_string_equal(cpu_label(63).text, "63");
}

static void kinds_of_core(void **state)
{
    struct cores arm = {0}, old = {0}, x86 = {0};

    (void)state;
    cores_parse(ARM_CPU(0, 0xc07) ARM_CPU(4, 0xc0f) ARM_CPU(5, 0xfff) ARM_CPU(64, 0xc07), &arm);
    assert_string_equal(arm.names[0], "Cortex-A7");
    assert_string_equal(arm.names[1], "");
    assert_string_equal(arm.names[4], "Cortex-A15");
    assert_string_equal(arm.names[5], "0x41:0xfff");
    assert_true(cores_are_mixed(&arm, 0x1f) && !cores_are_mixed(&arm, 0xf));

    cores_parse("processor\t: 0\nprocessor\t: 1\nCPU implementer\t: 0x41\nCPU part\t: 0xd03\n",
                &old);
    assert_true(old.arm && !*old.names[0] && !*old.names[1]);

    cores_parse("processor\t: 0\nmodel\t\t: 85\nmodel name\t: Xeon: fast\n", &x86);
    assert_string_equal(x86.names[0], "Xeon: fast");
    assert_false(x86.arm);
}

static void releases_as_people_save_them(void **state)
{
    static const char *const cases[][2] = {
        {"NAME=Debian\nPRETTY_NAME=\"Debian 12 (bookworm)\"\n", "Debian 12 (bookworm)"},
        {BOM "PRETTY_NAME='It\\s 2'\r\nID=x\r\n", "It\\s 2"},
        {"PRETTY_NAME=old\n  PRETTY_NAME = \"a \\\"b\\\" \\$c # d\" # note", "a \"b\" $c # d"},
        {"#PRETTY_NAME=no\nPRETTY_NAME=\nNAME=Kiosk\rVERSION_ID=4.2\r", "Kiosk 4.2"},
        {"PRETTY_NAME=Bob's kiosk 3\n", "Bob's kiosk 3"},
        {"VERSION=\"1.2\"\n", "1.2"},
        {BOM "\r\n# made by CI\r\n  build #42 \r\nmore\r\n", "build #42"},
        {"\"v1.0\"", "v1.0"},
        {"# nothing\n\n", ""},
        {"", ""},
    };
    char release[64];

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(release_from_any_file(cases[i][0], release, sizeof(release)),
                         *cases[i][1] != '\0');
        assert_string_equal(release, cases[i][1]);
    }
    assert_false(release_from_os_release("HOME_URL=x\n", release, sizeof(release)));
}

static void identity_follows_an_update(void **state)
{
    struct rig *rig = rig_new();

    (void)state;
    rig_write(rig, "/sys/class/dmi/id/product_name", "A PC\n");
    rig_write(rig, "/usr/lib/os-release", "PRETTY_NAME=One\n");
    rig_start(rig, &system_identity_collector, NULL);
    rig_run(rig, 59 * SECOND);
    assert_true(rig_has(rig, METRIC_SYSTEM_INFO, LABELS("A PC", "6.12.0", "One")));
    rig_write(rig, "/proc/device-tree/model", "Rock 5B");
    rig_write(rig, "/etc/os-release", "PRETTY_NAME=Two\n");
    rig_run(rig, 60 * SECOND);
    assert_true(rig_has(rig, METRIC_SYSTEM_INFO, LABELS("Rock 5B", "6.12.0", "Two")));
    assert_false(rig_has(rig, METRIC_SYSTEM_INFO, LABELS("A PC")));
    rig_free(rig);
}

static void a_named_release_file_has_no_fallback(void **state)
{
    struct rig *rig = rig_new();

    (void)state;
    text_copy(rig->settings.system_release_file, sizeof(rig->settings.system_release_file),
              "/etc/%s");
    rig_write(rig, "/etc/os-release", "PRETTY_NAME=Distribution\n");
    rig_start(rig, &system_identity_collector, NULL);
    assert_true(rig_has(rig, METRIC_SYSTEM_INFO, LABELS("", "6.12.0", "")));
    assert_true(rig_has(rig, METRIC_COLLECTOR_PROBLEM, LABELS("system")));
    rig_write(rig, "/etc/%s", "# empty\n");
    rig_run(rig, 60 * SECOND);
    assert_true(rig_has_problem(rig, COLLECTOR_SYSTEM, PROBLEM_BAD_DATA));
    rig_write(rig, "/etc/%s", "7.1\n");
    rig_run(rig, 60 * SECOND);
    assert_true(rig_has(rig, METRIC_SYSTEM_INFO, LABELS("", "6.12.0", "7.1")));
    rig_free(rig);
}

static void set_stat(struct rig *rig, const char *cpus)
{
    rig_write(rig, "/proc/stat", "cpu  9 9 9 9 9 9 9 9 9 9\n%sintr %020000d\nctxt 1\n", cpus, 0);
}

static double busy_after(struct rig *rig, const char *cpus, const char *cpu)
{
    set_stat(rig, cpus);
    rig_run(rig, SECOND);
    return rig_value(rig, METRIC_CPU_BUSY, LABELS(cpu));
}

static void busy_time_never_falls(void **state)
{
    struct rig *rig = rig_new();

    (void)state;
    set_stat(rig, "cpu0 100 0 0 500 50 0 0 0 0 0\ncpu1 5000000000 0 0 0 0 0 0\n");
    rig_start(rig, &cpu_busy_collector, NULL);
    assert_near(rig_value(rig, METRIC_CPU_BUSY, LABELS("1")), 0, 0);
    /* iowait falls, and steal and guest time rise. */
    assert_near(busy_after(rig, "cpu0 110 1 2 570 20 3 4 9 9 1\n", "0"), 0.2, 1e-9);
    assert_false(rig_has(rig, METRIC_CPU_BUSY, LABELS("1")));
    assert_near(busy_after(rig, "cpu0 1 0 0 0 0 0 0\ncpu1 5000000030 0 0 0 0 0 0\n", "1"), 0.3,
                1e-9);
    assert_near(rig_value(rig, METRIC_CPU_BUSY, LABELS("0")), 0.2, 1e-9);
    assert_near(busy_after(rig, "cpu0 90000 0 0 0 0 0 0\n", "0"), 0.2, 1e-9);
    assert_near(busy_after(rig, "cpu0 90050 0 0 0 0 0 0\ncpu64 0 0 0 0 0 0 0\n", "0"), 0.7, 1e-9);
    assert_true(rig_has_problem(rig, COLLECTOR_SYSTEM, PROBLEM_SERIES_LIMIT));
    rig_free(rig);
}

static void cut_stat_is_refused(void **state)
{
    static const char *const bad[] = {"", "cpu  1 2 3 4 5 6 7\n", "cpu0 1 2 3\n",
                                      "cpu0 1 2 3 4 5 6 7", "cpux\n"};
    struct cpu_times times;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(proc_stat_parse(bad[i], &times), -EBADMSG);
}

static void add_policy(struct rig *rig, int cpu, const char *related, int kilohertz)
{
    char path[KERNEL_PATH_SIZE];

    text_format(path, sizeof(path), CPU_DIRECTORY "/cpu%d/cpufreq/related_cpus", cpu);
    rig_write(rig, path, "%s\n", related);
    text_format(path, sizeof(path), CPU_DIRECTORY "/cpu%d/cpufreq/scaling_cur_freq", cpu);
    rig_write(rig, path, "%d\n", kilohertz);
}

static void clocks_and_cores_follow_hotplug(void **state)
{
    struct rig *rig = rig_new();

    (void)state;
    rig_write(rig, CPU_DIRECTORY "/online", "0-1\n");
    rig_write(rig, "/proc/cpuinfo", ARM_CPU(0, 0xd05) ARM_CPU(1, 0xd05));
    rig_start(rig, &cpu_clock_collector, NULL);
    assert_true(rig_has(rig, METRIC_CPU_INFO, LABELS("1", "Cortex-A55")));
    assert_false(rig_has(rig, METRIC_CPU_FREQUENCY, LABELS("0")));

    add_policy(rig, 0, "0 1", 408000);
    rig_run(rig, 65 * SECOND);
    assert_near(rig_value(rig, METRIC_CPU_FREQUENCY, LABELS("1")), 408e6, 0);

    rig_write(rig, CPU_DIRECTORY "/online", "0,2\n");
    rig_write(rig, "/proc/cpuinfo", ARM_CPU(0, 0xd05) ARM_CPU(2, 0xd0b));
    add_policy(rig, 2, "2", 4400000);
    rig_run(rig, 5 * SECOND);
    assert_true(rig_has(rig, METRIC_CPU_INFO, LABELS("2", "Cortex-A76")));
    assert_near(rig_value(rig, METRIC_CPU_FREQUENCY, LABELS("2")), 4.4e9, 0);
    assert_false(rig_has(rig, METRIC_CPU_FREQUENCY, LABELS("1")));

    rig_remove(rig, CPU_DIRECTORY "/cpu2");
    rig_run(rig, 5 * SECOND);
    assert_false(rig_has(rig, METRIC_CPU_FREQUENCY, LABELS("2")));
    add_policy(rig, 2, "2", 1200000);
    rig_run(rig, 5 * SECOND);
    assert_near(rig_value(rig, METRIC_CPU_FREQUENCY, LABELS("2")), 1.2e9, 0);
    rig_free(rig);
}

static void a_failing_file_loses_only_its_own_metrics(void **state)
{
    static const char *const files[] = {"/proc/stat", "/proc/cpuinfo",
                                        CPU_DIRECTORY "/cpu0/cpufreq/scaling_cur_freq",
                                        CPU_DIRECTORY "/online"};
    static const enum metric metrics[] = {METRIC_CPU_BUSY, METRIC_CPU_INFO, METRIC_CPU_FREQUENCY};

    (void)state;
    for (size_t failing = 0; failing < COUNT_OF(files); failing++) {
        struct rig *rig = rig_new();

        set_stat(rig, "cpu0 1 0 0 0 0 0 0\n");
        rig_write(rig, "/proc/cpuinfo", ARM_CPU(0, 0xd05));
        rig_write(rig, CPU_DIRECTORY "/online", "0\n");
        add_policy(rig, 0, "0", 408000);
        rig_fail(rig, files[failing], -EIO);
        rig_start(rig, &system_identity_collector, &cpu_clock_collector, &cpu_busy_collector, NULL);
        for (size_t i = 0; i < COUNT_OF(metrics); i++)
            assert_int_equal(rig_has(rig, metrics[i], LABELS("0")), i != failing);
        assert_true(rig_has(rig, METRIC_SYSTEM_INFO, LABELS("")));
        assert_true(rig_has_problem(rig, COLLECTOR_SYSTEM, PROBLEM_READ_FAILED));
        rig_free(rig);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cpu_lists),
        cmocka_unit_test(kinds_of_core),
        cmocka_unit_test(releases_as_people_save_them),
        cmocka_unit_test(identity_follows_an_update),
        cmocka_unit_test(a_named_release_file_has_no_fallback),
        cmocka_unit_test(busy_time_never_falls),
        cmocka_unit_test(cut_stat_is_refused),
        cmocka_unit_test(clocks_and_cores_follow_hotplug),
        cmocka_unit_test(a_failing_file_loses_only_its_own_metrics),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
