/* An Odroid XU3 and an RK3588 as their vendors ship them, live and from a capture. */
#include "tests/unit/support/fake_kbase.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "collectors/kernel/capture.h"
#include "common/text.h"
#include "tests/unit/support/scrubbed.h"

#define GPU0 LABELS("0")
#define KIOSK 90
#define SECONDS 20
#define ADDRESS "ee0a1000"

extern const struct collector devfreq_collector, hwcnt_collector, kbase_memory_collector,
    kbase_slots_collector, kbase_utilization_collector;

static const char *const names_on_any_driver[] = {
    "mali_gpu_info",
    "mali_gpu_busy_seconds_total",
    "mali_gpu_busy_ratio",
    "mali_gpu_busy_peak_ratio",
    "mali_gpu_capacity_used_ratio",
    "mali_gpu_engine_busy_seconds_total",
    "mali_gpu_active_cycles_total",
    "mali_gpu_pixels_total",
    "mali_gpu_bus_bytes_total",
    "mali_gpu_primitives_total",
    "mali_gpu_hwcnt_coverage_ratio",
    "mali_gpu_frequency_hertz",
    "mali_gpu_frequency_max_hertz",
    "mali_gpu_powered_seconds_total",
    "mali_gpu_memory_bytes",
    "mali_gpu_clients",
    "mali_gpu_app_memory_bytes",
};

static void start(struct rig *rig)
{
    rig_start(rig, &devfreq_collector, &hwcnt_collector, &kbase_memory_collector,
              &kbase_slots_collector, &kbase_utilization_collector, NULL);
}

static struct fake_kbase *odroid_xu3(void)
{
    struct fake_kbase *kbase =
        fake_kbase_new(OWN_KBASE_RECORDINGS, "t628-m17-vinstr-manual", "11800000.mali");

    kbase->tracepoints->root = "/sys/kernel/debug/tracing";
    kbase->tracepoints->long_size = 4;
    kbase->tracepoints->lacks_use_clockid = true;
    fake_kbase_add_job_event(kbase, false);
    fake_kbase_write(kbase, "clock", "420\n");
    fake_kbase_write(kbase, "dvfs_table", " 600 543 480 420 350 266 177\n\n");
    fake_kbase_write(kbase, "utilization", "40\n");
    fake_kbase_write(kbase, "dvfs", "1\n");
    rig_write(kbase->rig, KBASE_DEBUGFS "/gpu_memory",
              "mali0                   4007\n  kctx-0xee0a3000          5\n"
              "  kctx-0xee0a2000          2\n  kctx-0x" ADDRESS "       4000\n");
    rig_write(kbase->rig, KBASE_DEBUGFS "/ctx/90_0/mem_view", "-");
    rig_write(kbase->rig, KBASE_DEBUGFS "/ctx/77_2/mem_view", "-");
    fake_kbase_add_process(kbase, KIOSK, "kiosk");
    return kbase;
}

static void write_utilization(struct fake_kbase *kbase, unsigned seconds)
{
    rig_write(kbase->rig, KBASE_DEBUGFS "/dvfs_utilization",
              "busy_time: %u idle_time: %u protm_time: 0\n", 1562500 * seconds, 2343750 * seconds);
}

static struct fake_kbase *rk3588(void)
{
    struct fake_kbase *kbase =
        fake_kbase_new(OWN_KBASE_RECORDINGS, "g610-b50-kinstr-manual", "fb000000.gpu");

    fake_kbase_add_job_event(kbase, true);
    fake_kbase_write(kbase, "devfreq/fb000000.gpu/cur_freq", "700000000\n");
    fake_kbase_write(kbase, "devfreq/fb000000.gpu/available_frequencies", "1000000000 700000000\n");
    rig_write(kbase->rig, KBASE_DEBUGFS "/gpu_memory",
              "<dev>                <pages>\nmali0                   4002\n"
              "  <kctx>                  <comm>               <pid>         <pages>\n"
              "  kctx-0xffffffc0ee0a2000 mali-exporter        77                  2\n"
              "  kctx-0xffffffc0" ADDRESS " kiosk                90               4000\n");
    write_utilization(kbase, 0);
    fake_kbase_add_process(kbase, KIOSK, "kiosk");
    return kbase;
}

static bool has_firmware(const struct fake_kbase *kbase)
{
    return text_after(kbase->recording->name, "g610") != NULL;
}

/* The GPU is busy for 400 ms of each second. */
static void work(struct fake_kbase *kbase)
{
    start(kbase->rig);
    for (unsigned second = 1; second <= SECONDS; second++) {
        rig_run(kbase->rig, 50 * MILLISECOND);
        if (!has_firmware(kbase))
            fake_kbase_fire(kbase, SLOT_START, 0, KIOSK, second);
        rig_run(kbase->rig, 400 * MILLISECOND);
        if (has_firmware(kbase))
            write_utilization(kbase, second);
        else
            fake_kbase_fire(kbase, SLOT_STOP, 0, 0, 0);
        rig_run(kbase->rig, 550 * MILLISECOND);
    }
}

static bool has_name(const struct rig *rig, const char *name)
{
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        if (strcmp(metric_table[metric].name, name) == 0)
            return rig_has(rig, metric, GPU0);
    return false;
}

static void assert_whole(const struct rig *rig, const char *busy_source)
{
    for (size_t i = 0; i < COUNT_OF(names_on_any_driver); i++)
        if (!has_name(rig, names_on_any_driver[i]))
            fail_msg("%s is absent", names_on_any_driver[i]);
    assert_true(rig_has(rig, METRIC_BUSY_SOURCE, LABELS("0", busy_source)));
    assert_near(rig_value(rig, METRIC_BUSY_RATIO, GPU0), 0.4, 0.001);
    assert_near(rig_value(rig, METRIC_CAPACITY_RATIO, GPU0), 0.28, 0.001);
    assert_near(rig_value(rig, METRIC_CLIENTS, GPU0), 1, 0);
    assert_near(rig_value(rig, METRIC_APP_MEMORY, LABELS("0", "kiosk")), 4000.0 * getpagesize(), 0);
    assert_false(rig_has(rig, METRIC_APP_MEMORY, LABELS("0", "mali-exporter")));
}

/* panfrost on the XU3's GPU, which dumps the same blocks. */
static ssize_t panfrost(struct rig *rig, struct kernel_call *call)
{
    const struct recorded_bytes *dump = rig->context;
    const uint64_t params[16] = {[0] = 0x620, [2] = 0x3f, [4] = 0x11, [8] = 0x07000000};

    if (call->operation != KERNEL_IOCTL)
        return RIG_NOT_HANDLED;
    uint64_t *argument = call->ioctl->argument;
    if (text_after(call->ioctl->name, "GET_PARAM"))
        argument[1] = params[argument[0] % COUNT_OF(params)];
    if (call->ioctl->buffer) {
        dump->bytes[0]++; /* the header's timestamp */
        memcpy(call->ioctl->buffer, dump->bytes, dump->size);
    }
    return 0;
}

static void assert_counter_series_of_panfrost(struct fake_kbase *kbase)
{
    struct rig *rig = rig_new();
    unsigned compared = 0;

    rig->hook = panfrost;
    rig->context = &kbase->recording->samples[0].contents;
    rig_add_drm_gpu(rig, "panfrost");
    start(rig);
    rig_run(rig, SECONDS * SECOND);
    for (unsigned row = 0; row < rig->metrics->header.row_count; row++) {
        enum metric metric = rig->metrics->rows[row].metric;
        const char *labels[3] = {"0"};

        if (metric_table[metric].collector != COLLECTOR_HWCNT)
            continue;
        if (strchr(metric_table[metric].labels, ','))
            labels[1] = snapshot_label(rig->metrics, row, 1);
        (void)rig_value(kbase->rig, metric, labels);
        compared++;
    }
    assert_true(compared > 20);
    rig_free(rig);
}

static void odroid_xu3_gives_what_panfrost_does(void **state)
{
    struct fake_kbase *kbase = odroid_xu3();
    struct service_state service = {0};

    (void)state;
    kbase->rig->env.service = &service;
    work(kbase);
    assert_whole(kbase->rig, "jobs");
    assert_true(rig_has(kbase->rig, METRIC_GPU_INFO,
                        LABELS("0", "Mali-T620", "Midgard", "kbase", "r17p0-01rel0")));
    assert_near(rig_value(kbase->rig, METRIC_APP_BUSY, LABELS("0", "kiosk", "", "fragment")),
                0.4 * SECONDS, 0.001);
    assert_counter_series_of_panfrost(kbase);
    fake_kbase_free(kbase);
}

static void rk3588_gives_the_same_names(void **state)
{
    struct fake_kbase *kbase = rk3588();
    struct service_state service = {0};

    (void)state;
    kbase->rig->env.service = &service;
    work(kbase);
    assert_whole(kbase->rig, "driver");
    assert_true(rig_has(kbase->rig, METRIC_GPU_INFO,
                        LABELS("0", "Mali-G610", "Valhall", "kbase", "r50p0-00eac0")));
    assert_near(rig_value(kbase->rig, METRIC_HWCNT_OBSERVED, GPU0), SECONDS, 0.001);
    assert_null(kbase->tracepoints->listeners);
    fake_kbase_free(kbase);
}

/* Steps until a loop is over. */
static void replay_until(struct rig *rig, double seconds)
{
    for (int pass = 0; rig_value(rig, METRIC_HWCNT_OBSERVED, GPU0) < seconds - 0.001; pass++) {
        assert_true(pass < 3 * SECONDS);
        (void)monitor_step(rig->monitor);
    }
}

static void assert_replays(struct fake_kbase *kbase, const char *busy_source)
{
    char path[] = "/tmp/kbase-capture-XXXXXX";
    struct recorder *recorder;
    struct rig *rig = rig_new();

    (void)close(mkstemp(path));
    assert_int_equal(recorder_new(path, &kbase->rig->settings, &kbase->rig->env.kernel, &recorder),
                     0);
    work(kbase);
    double bytes = rig_value(kbase->rig, METRIC_BUS_BYTES, LABELS("0", "read"));
    assert_int_equal(recorder_finish(recorder, true), 0);
    fake_kbase_free(kbase);

    assert_capture_is_scrubbed(path, "kctx-0x0000", ADDRESS);
    assert_int_equal(replay_kernel_new(path, &rig->settings, &rig->env.kernel), 0);
    (void)unlink(path);
    rig->env.replay = true;
    start(rig);
    for (int loop = 1; loop <= 2; loop++) {
        replay_until(rig, loop * SECONDS);
        assert_whole(rig, busy_source);
        assert_near(rig_value(rig, METRIC_BUS_BYTES, LABELS("0", "read")), loop * bytes, 0);
    }
    rig_free(rig);
}

static void both_survive_capture_and_replay(void **state)
{
    (void)state;
    assert_replays(odroid_xu3(), "jobs");
    assert_replays(rk3588(), "driver");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(odroid_xu3_gives_what_panfrost_does),
        cmocka_unit_test(rk3588_gives_the_same_names),
        cmocka_unit_test(both_survive_capture_and_replay),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
