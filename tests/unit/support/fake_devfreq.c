#include "tests/unit/support/fake_devfreq.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"

static ssize_t count_reads(struct rig *rig, struct kernel_call *call)
{
    struct fake_devfreq *fake = rig->context;

    if (fake->watched && (call->operation == KERNEL_READ || call->operation == KERNEL_READ_PATH))
        fake->reads += strcmp(text_basename(call->name), fake->watched) == 0;
    return RIG_NOT_HANDLED;
}

void fake_devfreq_write(struct fake_devfreq *fake)
{
    uint64_t mask = fake->old_kernel ? UINT32_MAX : UINT64_MAX;
    uint32_t up = (uint32_t)(fake->transitions / 2);
    int width = fake->old_kernel ? 8 : 10;

    rig_write(fake->rig, RIG_GPU_PATH "/power/runtime_status", "%s\n",
              fake->suspended ? "suspended" : "active");
    rig_write(fake->rig, RIG_GPU_PATH "/power/runtime_active_time", "%" PRId64 "\n",
              fake->old_kernel ? (int32_t)fake->active_ms : (int64_t)fake->active_ms);
    rig_write(fake->rig, FAKE_DEVFREQ "/trans_stat",
              "%*sFrom  :   To\n%*s:%*d%*d   time(ms)\n"
              "*%*d:%*u%*u%10" PRIu64 "\n %*d:%*u%*u%10" PRIu64 "\nTotal transition : %u\n",
              width - 5, "", width + 1, "", width, SLOW_HERTZ, width, FAST_HERTZ, width, SLOW_HERTZ,
              width, 0U, width, up, fake->slow_ms & mask, width, FAST_HERTZ, width, up, width, 0U,
              fake->fast_ms & mask, (uint32_t)fake->transitions);
}

void fake_devfreq_run(struct fake_devfreq *fake, uint64_t slow_ms, uint64_t fast_ms)
{
    int64_t interval_ns = fake->rig->settings.sampling_interval;

    fake->active_ms += slow_ms + fast_ms;
    fake->slow_ms += fake->counts_sleep ? (uint64_t)(interval_ns / MILLISECOND) - fast_ms : slow_ms;
    fake->fast_ms += fast_ms;
    fake_devfreq_write(fake);
    rig_run(fake->rig, interval_ns);
}

int fake_devfreq_setup(void **state)
{
    struct fake_devfreq *fake = calloc(1, sizeof(*fake));
    struct rig *rig = rig_new();

    *fake = (struct fake_devfreq){
        .rig = rig, .active_ms = 90000, .slow_ms = 70000, .fast_ms = 20000, .transitions = 40};
    rig->context = fake;
    rig->hook = count_reads;
    rig_add_drm_gpu(rig, "panfrost");
    rig_link(rig, "/sys/class/devfreq/ff9a0000.gpu", FAKE_DEVFREQ);
    rig_link(rig, FAKE_DEVFREQ "/device", RIG_GPU_PATH);
    rig_write(rig, FAKE_DEVFREQ "/available_frequencies", "%d %d\n", SLOW_HERTZ, FAST_HERTZ);
    rig_write(rig, FAKE_DEVFREQ "/cur_freq", "%d\n", SLOW_HERTZ);
    rig_write(rig, FAKE_DEVFREQ "/target_freq", "%d\n", SLOW_HERTZ);
    rig_write(rig, FAKE_DEVFREQ "/min_freq", "%d\n", SLOW_HERTZ);
    rig_write(rig, FAKE_DEVFREQ "/max_freq", "%d\n", FAST_HERTZ);
    rig_write(rig, FAKE_DEVFREQ "/governor", "simple_ondemand\n");
    fake_devfreq_write(fake);
    *state = fake;
    return 0;
}

int fake_devfreq_teardown(void **state)
{
    struct fake_devfreq *fake = *state;

    rig_free(fake->rig);
    free(fake);
    return 0;
}

void add_kbase_device(struct rig *rig, const char *path)
{
    char link[KERNEL_PATH_SIZE];

    rig_remove(rig, "/sys/class/drm");
    assert_true(text_format(link, sizeof(link), "%s/driver", path));
    rig_link(rig, link, "/sys/bus/platform/drivers/mali");
    rig_write(rig, "/sys/bus/platform/drivers/mali/bind", "%s", "");
    rig_link(rig, "/sys/class/misc/mali0/device", path);
    rig_write(rig, "/sys/class/misc/mali0/dev", "10:58\n");
}
