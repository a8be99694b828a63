#include <stdlib.h>

#include "tests/unit/support/tracepoints.h"

extern const struct collector frames_collector;

#define DELIVERED "drm/drm_vblank_event_delivered"
#define QUEUED "drm/drm_vblank_event_queued"

struct bench {
    struct rig *rig;
    struct tracepoints *kernel;
    struct timeline timeline;
    int64_t period_ns;
    uint32_t sequence;
    unsigned timeline_frames;
};

static void count_frame(void *context, const char *display, int64_t time_ns)
{
    assert_string_equal(display, "1");
    assert_true(time_ns > 0);
    ((struct bench *)context)->timeline_frames++;
}

static int set_up(void **state)
{
    struct bench *bench = *state = calloc(1, sizeof(*bench));

    bench->rig = rig_new();
    bench->kernel = tracepoints_new(bench->rig);
    bench->timeline = (struct timeline){.frame = count_frame, .context = bench};
    bench->rig->env.timeline = &bench->timeline;
    bench->period_ns = 16683350; /* 59.94 Hz */
    bench->sequence = UINT32_MAX - 50;
    tracepoints_define(bench->kernel, DELIVERED, "struct drm_file * file; int crtc; u32 seq");
    tracepoints_define(bench->kernel, QUEUED, "struct drm_file * file; int crtc; u32 seq");
    rig_write(bench->rig, "/sys/class/drm/card0-HDMI-A-1/enabled", "enabled\n");
    rig_write(bench->rig, "/sys/class/drm/card2-DVI-I-1/enabled", "disabled\n");
    rig_start(bench->rig, &frames_collector, NULL);
    return 0;
}

static int tear_down(void **state)
{
    struct bench *bench = *state;

    rig_free(bench->rig);
    tracepoints_free(bench->kernel);
    free(bench);
    return 0;
}

static void send(struct bench *bench, const char *event, unsigned file, uint32_t sequence)
{
    tracepoints_fire(bench->kernel, 0, 0, event, "file=%u crtc=1 seq=%u", file, sequence);
}

static void refresh(struct bench *bench, unsigned count)
{
    rig_run(bench->rig, count * bench->period_ns);
    bench->sequence += count;
}

static void flip(struct bench *bench, unsigned count, unsigned refreshes_each)
{
    while (count-- > 0) {
        refresh(bench, refreshes_each);
        send(bench, DELIVERED, 1, bench->sequence);
    }
}

static double frames(struct bench *bench)
{
    rig_run(bench->rig, SECOND);
    return rig_value(bench->rig, METRIC_FRAMES, LABELS("1"));
}

static double bucket(const struct bench *bench, const char *bound)
{
    return rig_value(bench->rig, METRIC_FRAME_INTERVAL, LABELS("1", bound));
}

static void intervals_fall_between_multiples_of_the_period(void **state)
{
    struct bench *bench = *state;

    flip(bench, 101, 1);
    flip(bench, 10, 2);
    flip(bench, 1, 12);
    assert_near(frames(bench), 112, 0);
    assert_int_equal(bench->timeline_frames, 112);
    assert_near(bucket(bench, "0.025"), 100, 0);
    assert_near(bucket(bench, "0.0417"), 110, 0);
    assert_near(bucket(bench, "0.108"), 110, 0);
    assert_near(bucket(bench, "+Inf"), 111, 0);
    assert_near(bucket(bench, HISTOGRAM_SUM), 132 * to_seconds(bench->period_ns), 1e-6);
}

static void an_idle_screen_is_not_a_slow_frame(void **state)
{
    struct bench *bench = *state;

    flip(bench, 31, 1);
    flip(bench, 5, 30);
    assert_near(frames(bench), 36, 0);
    assert_near(bucket(bench, HISTOGRAM_COUNT), 30, 0);
}

static void waits_are_not_frames_and_a_refresh_has_one_frame(void **state)
{
    struct bench *bench = *state;

    for (unsigned i = 0; i < 40; i++) {
        send(bench, QUEUED, 1, bench->sequence + 1);
        send(bench, QUEUED, 2, bench->sequence + 1);
        flip(bench, 1, 1);
        send(bench, DELIVERED, 2, bench->sequence);
        if (i % 2 == 0) {
            send(bench, DELIVERED, 1, bench->sequence);
            send(bench, DELIVERED, 0, bench->sequence);
        }
    }
    assert_near(frames(bench), 20, 0);
}

static void the_buckets_follow_a_new_mode(void **state)
{
    struct bench *bench = *state;

    flip(bench, 60, 1);
    bench->period_ns = 20 * MILLISECOND;
    flip(bench, 200, 1);
    assert_near(frames(bench), 260, 0);
    assert_true(bucket(bench, "0.03") >= 140);
    assert_false(rig_has(bench->rig, METRIC_FRAME_INTERVAL, LABELS("1", "0.025")));
}

static void a_display_without_a_refresh_counter_has_frames(void **state)
{
    struct bench *bench = *state;

    for (unsigned i = 0; i < 21; i++) {
        refresh(bench, 2);
        send(bench, DELIVERED, 0, 0);
    }
    assert_near(frames(bench), 21, 0);
    assert_near(bucket(bench, "0.0417"), 20, 0);
}

static void two_lit_devices_are_not_mixed_up(void **state)
{
    struct bench *bench = *state;

    flip(bench, 5, 1);
    rig_write(bench->rig, "/sys/class/drm/card2-DVI-I-1/enabled", "enabled\n");
    rig_run(bench->rig, 62 * SECOND);
    assert_false(rig_has(bench->rig, METRIC_FRAMES, LABELS("1")));
    assert_true(rig_has_problem(bench->rig, COLLECTOR_FRAMES, PROBLEM_AMBIGUOUS));
}

#define BENCH_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        BENCH_TEST(intervals_fall_between_multiples_of_the_period),
        BENCH_TEST(an_idle_screen_is_not_a_slow_frame),
        BENCH_TEST(waits_are_not_frames_and_a_refresh_has_one_frame),
        BENCH_TEST(the_buckets_follow_a_new_mode),
        BENCH_TEST(a_display_without_a_refresh_counter_has_frames),
        BENCH_TEST(two_lit_devices_are_not_mixed_up),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
