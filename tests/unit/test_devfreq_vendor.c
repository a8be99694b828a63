/* Vendor kernels' clock and load files, and the devfreq devices that are not the GPU. */
#include "common/text.h"
#include "tests/unit/support/fake_devfreq.h"

extern const struct collector devfreq_collector, devfreq_devices_collector;

#define EXYNOS "/sys/devices/11800000.mali"
#define EXACT 1e-6

static void rockchip_load_is_load_while_powered(void **state)
{
    struct fake_devfreq *fake = *state;
    struct rig *rig = fake->rig;

    rig_write(rig, FAKE_DEVFREQ "/load", "50@200000000Hz\n");
    rig_start(rig, &devfreq_collector, NULL);
    for (int i = 0; i < 10; i++)
        fake_devfreq_run(fake, 300, 100);
    assert_true(rig_has(rig, METRIC_BUSY_SOURCE, LABELS("0", "load_file")));
    assert_near(rig_value(rig, METRIC_BUSY_SECONDS, GPU0), 2, EXACT);
    /* The mean clock was 400 MHz, although each look found 200. */
    assert_near(rig_value(rig, METRIC_CAPACITY_SECONDS, GPU0), 0.8, EXACT);

    fake->suspended = true;
    fake_devfreq_run(fake, 0, 0);
    fake->watched = "load";
    for (int i = 0; i < 20; i++)
        fake_devfreq_run(fake, 0, 0);
    assert_int_equal(fake->reads, 0);
    assert_near(rig_value(rig, METRIC_BUSY_RATIO, GPU0), 0, 0);
}

static void rockchip_load_is_read_once_a_second_and_not_trusted_at_first(void **state)
{
    struct fake_devfreq *fake = *state;
    struct rig *rig = fake->rig;

    rig->settings.sampling_interval = 10 * MILLISECOND;
    fake->watched = "load";
    rig_write(rig, FAKE_DEVFREQ "/load", "100@200000000Hz\n");
    rig_start(rig, &devfreq_collector, NULL);
    rig_write(rig, FAKE_DEVFREQ "/load", "20@200000000Hz\n");
    for (int i = 0; i < 500; i++)
        fake_devfreq_run(fake, 10, 0);
    assert_int_equal(fake->reads, 6);
    assert_near(rig_value(rig, METRIC_BUSY_RATIO, GPU0), 0.2, EXACT);
}

static void an_empty_rockchip_window_is_not_the_last_load(void **state)
{
    struct fake_devfreq *fake = *state;
    struct rig *rig = fake->rig;

    rig_write(rig, FAKE_DEVFREQ "/load", "50@200000000Hz\n");
    rig_start(rig, &devfreq_collector, NULL);
    fake_devfreq_run(fake, 1000, 0);
    rig_write(rig, FAKE_DEVFREQ "/load", "%s", "");
    for (int i = 0; i < 10; i++)
        fake_devfreq_run(fake, 1000, 0);
    assert_false(rig_has(rig, METRIC_BUSY_RATIO, GPU0));
    assert_false(rig_has(rig, METRIC_COLLECTOR_PROBLEM, LABELS("devfreq")));
}

static void exynos_5422(void **state)
{
    struct rig *rig = ((struct fake_devfreq *)*state)->rig;

    add_kbase_device(rig, EXYNOS);
    rig_write(rig, EXYNOS "/clock", "420\n");
    rig_write(rig, EXYNOS "/dvfs_table", " 600 543 480 420 350 266 177\n\n");
    rig_write(rig, EXYNOS "/utilization", "30\n");
    rig_write(rig, EXYNOS "/dvfs", "1\n");
    rig_start(rig, &devfreq_collector, NULL);
    rig_run(rig, 10 * SECOND);
    assert_near(rig_value(rig, METRIC_FREQUENCY, GPU0), 420e6, 0);
    assert_near(rig_value(rig, METRIC_FREQUENCY_MAX, GPU0), 600e6, 0);
    assert_near(rig_value(rig, METRIC_BUSY_SECONDS, GPU0), 3, EXACT);
    assert_near(rig_value(rig, METRIC_CAPACITY_RATIO, GPU0), 0.21, EXACT);

    /* With scaling off, the file keeps its last value for ever. */
    rig_write(rig, EXYNOS "/dvfs", "0\n");
    rig_run(rig, 10 * SECOND);
    assert_false(rig_has(rig, METRIC_BUSY_RATIO, GPU0));
}

static void a_clock_of_unknown_unit_is_left_out(void **state)
{
    struct rig *rig = ((struct fake_devfreq *)*state)->rig;

    add_kbase_device(rig, "/sys/devices/13900000.mali");
    rig_write(rig, "/sys/devices/13900000.mali/clock", "260000\n");
    rig_start(rig, &devfreq_collector, NULL);
    assert_false(rig_has(rig, METRIC_FREQUENCY, GPU0));
    assert_true(rig_has_problem(rig, COLLECTOR_DEVFREQ, PROBLEM_NO_CLOCK));
}

static void amlogic(void **state)
{
    struct rig *rig = ((struct fake_devfreq *)*state)->rig;

    add_kbase_device(rig, "/sys/devices/platform/ffe40000.bifrost");
    rig_write(rig, "/sys/class/mpgpu/cur_freq", "666\n");
    rig_write(rig, "/sys/class/mpgpu/max_freq", "4\n");
    rig_write(rig, "/sys/class/mpgpu/utilization", "0\n");
    rig_start(rig, &devfreq_collector, NULL);
    rig_run(rig, 5 * SECOND);
    assert_near(rig_value(rig, METRIC_FREQUENCY, GPU0), 666e6, 0);
    assert_false(rig_has(rig, METRIC_FREQUENCY_MAX, GPU0));
    assert_false(rig_has(rig, METRIC_BUSY_RATIO, GPU0));

    rig_write(rig, "/sys/class/mpgpu/utilization", "40\n");
    rig_run(rig, 5 * SECOND);
    rig_write(rig, "/sys/class/mpgpu/utilization", "0\n");
    rig_write(rig, "/sys/class/mpgpu/cur_freq", "0\n");
    rig_run(rig, 5 * SECOND);
    assert_near(rig_value(rig, METRIC_BUSY_RATIO, GPU0), 0.2, EXACT);
    assert_false(rig_has(rig, METRIC_FREQUENCY, GPU0));
}

static void add_device(struct rig *rig, unsigned number, const char *name, const char *clock)
{
    char path[KERNEL_PATH_SIZE], device[KERNEL_PATH_SIZE];

    assert_true(text_format(device, sizeof(device), "/sys/devices/platform/%s", name));
    assert_true(text_format(path, sizeof(path), "%s/uevent", device));
    rig_write(rig, path, "\n");
    assert_true(text_format(path, sizeof(path), "/sys/class/devfreq/devfreq%u/device", number));
    rig_link(rig, path, device);
    assert_true(
        text_format(path, sizeof(path), "/sys/class/devfreq/devfreq%u/target_freq", number));
    rig_write(rig, path, "%s\n", clock);
}

static void other_devices_go_by_their_own_names(void **state)
{
    struct fake_devfreq *fake = *state;
    struct rig *rig = fake->rig;

    fake->watched = "trans_stat";
    add_device(rig, 0, "dmc", "2400000000");
    add_device(rig, 1, "bus-in-khz", "825000");
    add_device(rig, 2, "npu", "garbled");
    rig_start(rig, &devfreq_devices_collector, NULL);
    assert_near(rig_value(rig, METRIC_DEVICE_FREQUENCY, LABELS("dmc")), 2.4e9, 0);
    assert_false(rig_has(rig, METRIC_DEVICE_FREQUENCY, LABELS("bus-in-khz")));
    assert_false(rig_has(rig, METRIC_DEVICE_FREQUENCY, LABELS("npu")));
    assert_false(rig_has(rig, METRIC_DEVICE_FREQUENCY, LABELS("ff9a0000.gpu")));
    assert_int_equal(fake->reads, 0);

    rig_remove(rig, "/sys/class/devfreq/devfreq0");
    add_device(rig, 0, "vpu", "300000000");
    rig_run(rig, 10 * SECOND);
    assert_false(rig_has(rig, METRIC_DEVICE_FREQUENCY, LABELS("dmc")));
    assert_near(rig_value(rig, METRIC_DEVICE_FREQUENCY, LABELS("vpu")), 3e8, 0);
}

static void other_devices_give_residency_on_request(void **state)
{
    struct fake_devfreq *fake = *state;
    struct rig *rig = fake->rig;

    rig_remove(rig, RIG_GPU_PATH "/driver");
    rig->settings.devfreq_residency = true;
    rig_start(rig, &devfreq_devices_collector, NULL);
    for (int i = 0; i < 10; i++)
        fake_devfreq_run(fake, 300, 700);
    assert_near(
        rig_value(rig, METRIC_DEVICE_FREQUENCY_SECONDS, LABELS("ff9a0000.gpu", "200000000")), 3,
        EXACT);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, fake_devfreq_setup, fake_devfreq_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(rockchip_load_is_load_while_powered),
        TEST(rockchip_load_is_read_once_a_second_and_not_trusted_at_first),
        TEST(an_empty_rockchip_window_is_not_the_last_load),
        TEST(exynos_5422),
        TEST(a_clock_of_unknown_unit_is_left_out),
        TEST(amlogic),
        TEST(other_devices_go_by_their_own_names),
        TEST(other_devices_give_residency_on_request),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
