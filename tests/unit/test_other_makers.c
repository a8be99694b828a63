/* Where the files of other makers' GPUs are. Their fdinfo is in test_apps.c. */
#include "tests/unit/support/fake_devfreq.h"

extern const struct collector devfreq_collector;

#define DISPLAY "/sys/devices/platform/ae01000.display-controller"
#define DRIVERS "/sys/bus/platform/drivers"

static void an_adreno_is_not_the_display_that_owns_its_node(void **state)
{
    struct fake_devfreq *fake = *state;
    struct rig *rig = fake->rig;

    rig->settings.gpu_drivers = DRIVERS_ALL;
    rig_remove(rig, "/sys/class/drm");
    rig_link(rig, "/sys/class/drm/renderD128/device", DISPLAY);
    rig_link(rig, DISPLAY "/driver", DRIVERS "/msm_dpu");
    rig_write(rig, DRIVERS "/msm_dpu/bind", "%s", "");
    rig_write(rig, DRIVERS "/adreno/bind", "%s", "");
    rig_link(rig, DRIVERS "/adreno/ff9a0000.gpu", RIG_GPU_PATH);
    rig_start(rig, &devfreq_collector, NULL);
    fake_devfreq_run(fake, 250, 0);
    assert_near(rig_value(rig, METRIC_FREQUENCY, GPU0), SLOW_HERTZ, 0);
    assert_near(rig_value(rig, METRIC_POWERED, GPU0), 0.25, 1e-6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(an_adreno_is_not_the_display_that_owns_its_node,
                                        fake_devfreq_setup, fake_devfreq_teardown),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
