/* Temperature, throttling, voltage and power. */
#include <errno.h>
#include <string.h>

#include "common/text.h"
#include "tests/unit/support/fake_devfreq.h"

extern const struct collector temperature_collector, cooling_collector, voltage_collector,
    gpu_power_collector, rails_collector;

#define THERMAL "/sys/class/thermal"
#define HARDKERNEL "/sys/bus/i2c/drivers/INA231"
#define EXACT 1e-6

static struct rig *rig_of(void **state)
{
    return ((struct fake_devfreq *)*state)->rig;
}

static void start(struct rig *rig)
{
    rig_start(rig, &temperature_collector, &cooling_collector, &voltage_collector,
              &gpu_power_collector, &rails_collector, NULL);
}

static void put(struct rig *rig, const char *folder, unsigned number, const char *name,
                const char *line)
{
    char path[KERNEL_PATH_SIZE];

    assert_true(text_format(path, sizeof(path), "%s%u/%s", folder, number, name));
    rig_write(rig, path, "%s\n", line);
}

static void add_zone(struct rig *rig, unsigned number, const char *type, const char *temperature)
{
    put(rig, THERMAL "/thermal_zone", number, "type", type);
    put(rig, THERMAL "/thermal_zone", number, "temp", temperature);
}

static void add_cooler(struct rig *rig, unsigned number, const char *type, const char *step)
{
    put(rig, THERMAL "/cooling_device", number, "type", type);
    put(rig, THERMAL "/cooling_device", number, "cur_state", step);
    put(rig, THERMAL "/cooling_device", number, "max_state", "5");
}

static void add_hwmon(struct rig *rig, unsigned number, const char *name, const char *address,
                      const char *microwatts)
{
    char link[KERNEL_PATH_SIZE], device[KERNEL_PATH_SIZE];

    assert_true(text_format(link, sizeof(link), "/sys/class/hwmon/hwmon%u/device", number));
    assert_true(text_format(device, sizeof(device), "/sys/devices/i2c/%s", address));
    rig_write(rig, device, "%s", "");
    rig_link(rig, link, device);
    put(rig, "/sys/class/hwmon/hwmon", number, "name", name);
    put(rig, "/sys/class/hwmon/hwmon", number, "power1_input", microwatts);
}

static void a_board_without_sensors_says_what_it_lacks(void **state)
{
    struct rig *rig = rig_of(state);

    add_zone(rig, 0, "cpu-thermal", "50000");
    add_cooler(rig, 0, "devfreq-dmc", "1");
    start(rig);
    assert_true(rig_has_problem(rig, COLLECTOR_SENSORS, PROBLEM_NO_TEMPERATURE));
    assert_true(rig_has_problem(rig, COLLECTOR_SENSORS, PROBLEM_NO_COOLING));
    assert_true(rig_has_problem(rig, COLLECTOR_SENSORS, PROBLEM_NO_VOLTAGE));
    assert_true(rig_has_problem(rig, COLLECTOR_SENSORS, PROBLEM_NO_POWER));
    assert_false(rig_has(rig, METRIC_COLLECTOR_UP, LABELS("sensors")));
}

static void temperature_is_the_hottest_zone_that_answers(void **state)
{
    struct rig *rig = rig_of(state);

    add_zone(rig, 0, "gpu0-thermal", "-5250");
    add_zone(rig, 1, "gpu1_thermal", "-7000");
    add_zone(rig, 2, "soc-thermal", "90000");
    start(rig);
    assert_near(rig_value(rig, METRIC_TEMPERATURE, GPU0), -5.25, 0);
    rig_fail(rig, THERMAL "/thermal_zone0/temp", -EIO);
    rig_run(rig, SECOND);
    assert_near(rig_value(rig, METRIC_TEMPERATURE, GPU0), -7, 0);
    assert_true(rig_has_problem(rig, COLLECTOR_SENSORS, PROBLEM_READ_FAILED));
    add_zone(rig, 1, "gpu1_thermal", "-274000");
    rig_run(rig, SECOND);
    assert_false(rig_has(rig, METRIC_TEMPERATURE, GPU0));

    rig_remove(rig, THERMAL);
    add_zone(rig, 0, "soc-thermal", "90000");
    add_zone(rig, 1, "gpu-thermal", "61000");
    rig_run(rig, 10 * SECOND);
    assert_near(rig_value(rig, METRIC_TEMPERATURE, GPU0), 61, 0);
}

static void two_gpus_do_not_share_a_zone(void **state)
{
    struct rig *rig = rig_of(state);

    rig_link(rig, "/sys/class/drm/renderD129/device", "/sys/devices/platform/ffff0000.gpu");
    rig_link(rig, "/sys/devices/platform/ffff0000.gpu/driver",
             "/sys/bus/platform/drivers/panfrost");
    add_zone(rig, 0, "gpu-thermal", "61000");
    add_cooler(rig, 0, "devfreq-ffff0000.gp", "0");
    rig_link(rig, THERMAL "/thermal_zone0/cdev0", THERMAL "/cooling_device0");
    start(rig);
    assert_false(rig_has(rig, METRIC_TEMPERATURE, GPU0));
    assert_near(rig_value(rig, METRIC_TEMPERATURE, LABELS("1")), 61, 0);
}

static void throttled_time_follows_the_cooling_state(void **state)
{
    struct rig *rig = rig_of(state);

    add_cooler(rig, 0, "cpufreq-cpu0", "3");
    add_cooler(rig, 1, "devfreq-ff9a0000.gpu", "0");
    start(rig);
    rig_run(rig, 5 * SECOND);
    add_cooler(rig, 1, "devfreq-ff9a0000.gpu", "2");
    rig_run(rig, 7 * SECOND);
    assert_near(rig_value(rig, METRIC_COOLING_STATE, GPU0), 2, 0);
    assert_near(rig_value(rig, METRIC_COOLING_STATE_MAX, GPU0), 5, 0);
    add_cooler(rig, 1, "devfreq-ff9a0000.gpu", "0");
    rig_run(rig, 5 * SECOND);
    assert_near(rig_value(rig, METRIC_THROTTLED, GPU0), 7, EXACT);
}

static void a_numbered_cooling_device_needs_a_link_or_to_be_alone(void **state)
{
    struct rig *rig = rig_of(state);

    add_zone(rig, 0, "gpu-thermal", "61000");
    add_cooler(rig, 0, "thermal-devfreq-0", "1");
    rig_write(rig, "/sys/class/devfreq/dmc/name", "dmc\n");
    start(rig);
    assert_false(rig_has(rig, METRIC_COOLING_STATE, GPU0));
    rig_remove(rig, "/sys/class/devfreq/dmc");
    rig_run(rig, 2 * SECOND);
    assert_near(rig_value(rig, METRIC_COOLING_STATE, GPU0), 1, 0);

    rig_remove(rig, THERMAL "/cooling_device0");
    add_cooler(rig, 0, "thermal-devfreq-0", "1");
    add_cooler(rig, 1, "thermal-devfreq-1", "4");
    rig_link(rig, THERMAL "/thermal_zone0/cdev0", THERMAL "/cooling_device1");
    rig_run(rig, 5 * SECOND);
    assert_near(rig_value(rig, METRIC_COOLING_STATE, GPU0), 4, 0);
}

static void the_regulator_is_found_by_its_link_or_else_its_name(void **state)
{
    struct rig *rig = rig_of(state);

    put(rig, "/sys/class/regulator/regulator.", 1, "name", "vdd_gpu");
    put(rig, "/sys/class/regulator/regulator.", 1, "microvolts", "900000");
    put(rig, "/sys/class/regulator/regulator.", 2, "microvolts", "825000");
    rig_link(rig, "/sys/class/regulator/regulator.2/ff9a0000.gpu-mali", RIG_GPU_PATH);
    start(rig);
    assert_near(rig_value(rig, METRIC_VOLTAGE, GPU0), 0.825, 0);
    put(rig, "/sys/class/regulator/regulator.", 2, "microvolts", "-5");
    rig_run(rig, 5 * SECOND);
    assert_false(rig_has(rig, METRIC_VOLTAGE, GPU0));
    rig_remove(rig, "/sys/class/regulator/regulator.2");
    rig_run(rig, 10 * SECOND);
    assert_near(rig_value(rig, METRIC_VOLTAGE, GPU0), 0.9, 0);
}

static ssize_t be_an_xu3(struct rig *rig, struct kernel_call *call)
{
    static const char compatible[] = "hardkernel,odroid-xu3\0samsung,exynos5800";

    (void)rig;
    return call->operation == KERNEL_READ_PATH && strstr(call->name, "device-tree/compatible")
               ? rig_answer(call, compatible, sizeof(compatible))
               : RIG_NOT_HANDLED;
}

static void energy_is_not_made_up_across_a_gap(void **state)
{
    struct rig *rig = rig_of(state);

    rig->hook = be_an_xu3;
    add_hwmon(rig, 0, "ina231", "0-0040", "3000000");
    add_hwmon(rig, 1, "ina231", "0-0044", "1500000");
    start(rig);
    rig_run(rig, 10 * SECOND);
    assert_near(rig_value(rig, METRIC_POWER, GPU0), 1.5, 0);
    assert_near(rig_value(rig, METRIC_ENERGY, GPU0), 15, EXACT);
    assert_near(rig_value(rig, METRIC_RAIL_ENERGY, LABELS("a15")), 30, EXACT);
    assert_false(rig_has(rig, METRIC_RAIL_POWER, LABELS("gpu")));

    rig->now_ns += 60 * SECOND;
    rig_run(rig, 0);
    assert_near(rig_value(rig, METRIC_ENERGY, GPU0), 15, EXACT);
    assert_near(rig_value(rig, METRIC_RAIL_ENERGY, LABELS("a15")), 30, EXACT);

    rig_fail(rig, "/sys/class/hwmon/hwmon1/power1_input", -EIO);
    rig_run(rig, SECOND);
    assert_false(rig_has(rig, METRIC_POWER, GPU0));
    assert_true(rig_has(rig, METRIC_RAIL_POWER, LABELS("a15")));
    add_hwmon(rig, 1, "ina231", "0-0044", "1000000");
    rig_run(rig, 3 * SECOND);
    assert_near(rig_value(rig, METRIC_ENERGY, GPU0), 17, EXACT);
}

static void the_xu3_with_its_vendor_kernel(void **state)
{
    struct rig *rig = rig_of(state);

    add_kbase_device(rig, "/sys/devices/11800000.mali");
    rig_write(rig, "/sys/devices/10060000.tmu/temp", "sensor3 : 71000\nsensor4 : 58000\n");
    rig_write(rig, HARDKERNEL "/bind", "%s", "");
    rig_write(rig, HARDKERNEL "/3-0044/sensor_W", "1.020000\n");
    rig_write(rig, HARDKERNEL "/3-0044/enable", "1\n");
    start(rig);
    assert_near(rig_value(rig, METRIC_POWER, GPU0), 1.02, 0);
    assert_near(rig_value(rig, METRIC_TEMPERATURE, GPU0), 58, 0);

    rig_write(rig, HARDKERNEL "/3-0044/enable", "0\n");
    rig_write(rig, "/sys/devices/10060000.tmu/temp", "sensor3 : 71000\nsensor4 : 0\n");
    rig_run(rig, SECOND);
    assert_false(rig_has(rig, METRIC_POWER, GPU0));
    assert_false(rig_has(rig, METRIC_TEMPERATURE, GPU0));
    assert_true(rig_has_problem(rig, COLLECTOR_SENSORS, PROBLEM_SENSOR_OFF));

    rig_write(rig, HARDKERNEL "/3-0044/enable", "1\n");
    rig_write(rig, HARDKERNEL "/3-0044/sensor_W", "1.02");
    rig_run(rig, 10 * SECOND);
    assert_false(rig_has(rig, METRIC_POWER, GPU0));
}

static void add_zcu102_rails(struct rig *rig)
{
    add_hwmon(rig, 0, "ina226_u76", "iio-hwmon", "1250000");
    add_hwmon(rig, 1, "ina226", "3-0044", "200000");
    add_hwmon(rig, 2, "ina226", "3-0041", "300000");
    put(rig, "/sys/class/hwmon/hwmon", 2, "label", "VCCPSINTLP");
}

static void other_rails_are_never_gpu_power(void **state)
{
    struct rig *rig = rig_of(state);

    add_zcu102_rails(rig);
    start(rig);
    assert_false(rig_has(rig, METRIC_POWER, GPU0));
    assert_near(rig_value(rig, METRIC_RAIL_POWER, LABELS("ina226_u76")), 1.25, 0);
    assert_near(rig_value(rig, METRIC_RAIL_POWER, LABELS("ina226-3-0044")), 0.2, 0);
    assert_near(rig_value(rig, METRIC_RAIL_POWER, LABELS("VCCPSINTLP")), 0.3, 0);
}

static void an_option_names_the_gpus_rail(void **state)
{
    struct rig *rig = rig_of(state);

    strcpy(rig->settings.sensors_gpu_rail, "ina226-3-0044");
    start(rig);
    assert_true(rig_has_problem(rig, COLLECTOR_SENSORS, PROBLEM_UNKNOWN_RAIL));
    add_zcu102_rails(rig);
    rig_run(rig, 60 * SECOND);
    assert_near(rig_value(rig, METRIC_POWER, GPU0), 0.2, 0);
    assert_false(rig_has(rig, METRIC_RAIL_POWER, LABELS("ina226-3-0044")));
}

static void rails_stay_within_their_share(void **state)
{
    struct rig *rig = rig_of(state);

    for (unsigned i = 0; i < 40; i++) {
        char address[16];

        assert_true(text_format(address, sizeof(address), "%u-0040", i));
        add_hwmon(rig, i, "ina226", address, "1000");
    }
    start(rig);
    assert_true(rig_has(rig, METRIC_RAIL_ENERGY, LABELS("ina226-17-0040")));
    assert_false(rig_has(rig, METRIC_RAIL_ENERGY, LABELS("ina226-18-0040")));
    assert_true(rig_has_problem(rig, COLLECTOR_SENSORS, PROBLEM_SERIES_LIMIT));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, fake_devfreq_setup, fake_devfreq_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_board_without_sensors_says_what_it_lacks),
        TEST(temperature_is_the_hottest_zone_that_answers),
        TEST(two_gpus_do_not_share_a_zone),
        TEST(throttled_time_follows_the_cooling_state),
        TEST(a_numbered_cooling_device_needs_a_link_or_to_be_alone),
        TEST(the_regulator_is_found_by_its_link_or_else_its_name),
        TEST(energy_is_not_made_up_across_a_gap),
        TEST(the_xu3_with_its_vendor_kernel),
        TEST(other_rails_are_never_gpu_power),
        TEST(an_option_names_the_gpus_rail),
        TEST(rails_stay_within_their_share),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
