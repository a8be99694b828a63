#include <errno.h>
#include <stdio.h>

#include "collectors/apps/engine_time.h"
#include "tests/unit/support/rig.h"
#include "tests/unit/support/samples.h"

static struct fdinfo parsed(const char *text)
{
    struct fdinfo info;

    assert_int_equal(fdinfo_parse(text, &info), 0);
    return info;
}

/* The time in each text's second, with the first as the baseline. Gives the last one's. */
static struct engine_time gained(bool wraps, const char *const *texts)
{
    struct engine_totals totals = {0};
    struct engine_rules rules = {.elapsed_ns = SECOND, .wraps = wraps};
    struct engine_time time = {0};

    for (; *texts; texts++) {
        struct fdinfo info = parsed(*texts);

        engine_time_advance(&totals, &info, &rules, &time);
        rules.from_zero = true;
    }
    return time;
}
#define GAINED(wraps, ...) gained(wraps, (const char *const[]){__VA_ARGS__, NULL})

static void memory_is_what_is_resident_in_any_unit(void **state)
{
    (void)state;
    assert_near(parsed("drm-total-memory:\t9 MiB\ndrm-resident-memory:\t12 KiB\n").memory_bytes,
                12288, 0);
    assert_near(parsed("drm-total-memory:\t9 MiB\ndrm-total-cycles-rcs:\t5\n").memory_bytes,
                9 << 20, 0);
    assert_near(parsed("drm-memory-vram:\t2 KiB\ndrm-memory-gtt: \t1 KiB\n").memory_bytes, 3072, 0);
    assert_near(parsed("drm-memory-vram:\t2 KiB\ndrm-resident-vram:\t2048\n").memory_bytes, 2048,
                0);
    assert_near(parsed("drm-resident-memory:\t8192 MiB\n").memory_bytes, 8589934592.0, 0);
    assert_true(parsed("pos:\t0\ndrm-client-name:\tdrm-total-x: 5\n").memory_bytes < 0);
}

static void bad_text_is_refused(void **state)
{
    static const char *const texts[] = {
        "",
        "garbage\n",
        "drm-engine-gpu:\t123",
        "drm-engine-gpu:\t-1 ns\n",
        "drm-engine-gpu\npos:\t0\n",
        "drm-total-memory:\t1 parsec\n",
        "drm-client-id:\t99999999999999999999\n",
    };
    struct fdinfo info;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_int_equal(fdinfo_parse(texts[i], &info), -EBADMSG);
}

static void a_total_that_steps_back_is_held(void **state)
{
    const char *high = "drm-engine-gpu:\t5000000000 ns\n", *low = "drm-engine-gpu:\t1 ns\n";

    (void)state;
    assert_near(GAINED(false, high, low).seconds[ENGINE_ANY], 0, 0);
    assert_near(GAINED(false, high, low, "drm-engine-gpu:\t5250000000 ns\n").seconds[ENGINE_ANY],
                0.25, 1e-9);
    struct engine_time leap = GAINED(false, low, "drm-engine-gpu:\t18446744073709551615 ns\n");
    assert_true(leap.inexact && leap.seconds[ENGINE_ANY] == 0);
    /* After a fall that no step back explains, waiting for it would show an idle GPU for hours. */
    assert_near(GAINED(false, "drm-engine-gpu:\t9000000000000 ns\n", high,
                       "drm-engine-gpu:\t5250000000 ns\n")
                    .seconds[ENGINE_ANY],
                0.25, 1e-9);
}

static void panthor_wraps_at_its_timers_rate_or_starts_again(void **state)
{
    const char *after = "drm-engine-panthor:\t100000000 ns\n";

    (void)state;
    assert_near(GAINED(true, "drm-engine-panthor:\t768414336405 ns\n", after).seconds[ENGINE_ANY],
                0.3, 1e-8);
    assert_near(GAINED(true, "drm-engine-panthor:\t18246744074 ns\n", after).seconds[ENGINE_ANY],
                0.3, 1e-8);
    const char *no_wrap = "drm-engine-panthor:\t500000000000 ns\n";
    assert_true(GAINED(true, no_wrap, after).inexact);
    assert_near(
        GAINED(true, no_wrap, after, "drm-engine-panthor:\t600000000 ns\n").seconds[ENGINE_ANY],
        0.5, 1e-9);
}

static void other_makers_engines_are_understood(void **state)
{
    (void)state;
    struct engine_time i915 =
        GAINED(false, "drm-engine-render:\t0 ns\n",
               "drm-engine-render:\t100000000 ns\ndrm-engine-video:\t1200000000 ns\n"
               "drm-engine-capacity-video:\t2\ndrm-engine-video-enhance:\t500000000 ns\n");
    assert_near(i915.seconds[ENGINE_RENDER], 0.1, 1e-9);
    assert_near(i915.seconds[ENGINE_VIDEO], 0.6, 1e-9);

    struct engine_time xe = GAINED(false, "drm-cycles-rcs:\t100\ndrm-total-cycles-rcs:\t5000\n",
                                   "drm-cycles-rcs:\t350\ndrm-total-cycles-rcs:\t6000\n");
    assert_near(xe.seconds[ENGINE_RENDER], 0.25, 1e-9);

    struct engine_time leap = GAINED(false, "drm-cycles-rcs:\t10\ndrm-total-cycles-rcs:\t399\n",
                                     "drm-cycles-rcs:\t60\ndrm-total-cycles-rcs:\t400\n");
    assert_true(leap.inexact && leap.seconds[ENGINE_RENDER] == 0);
    struct engine_time fallen =
        GAINED(false, "drm-cycles-rcs:\t9000\ndrm-total-cycles-rcs:\t9000\n",
               "drm-cycles-rcs:\t0\ndrm-total-cycles-rcs:\t10000\n",
               "drm-cycles-rcs:\t500\ndrm-total-cycles-rcs:\t11000\n");
    assert_near(fallen.seconds[ENGINE_RENDER], 0.5, 1e-9);

    struct engine_time v3d = GAINED(
        false, "pos:\t0\n", "drm-engine-bin: \t200000000 ns\ndrm-engine-cpu: \t900000000 ns\n");
    assert_int_equal(v3d.engines, ENGINE_BIT(ENGINE_VERTEX));

    /* amdgpu leaves out an engine whose total is zero. */
    const char *gfx = "drm-engine-gfx:\t400000000 ns\n";
    assert_near(GAINED(false, "pos:\t0\n", gfx).seconds[ENGINE_RENDER], 0.4, 1e-9);
    assert_near(GAINED(false, gfx, "pos:\t0\n", gfx).seconds[ENGINE_RENDER], 0, 0);
}

static struct fdinfo sample(const char *name)
{
    char text[FDINFO_SIZE];

    sample_read(name, text, sizeof(text));
    assert_true(*text);
    return parsed(text);
}

static void published_samples_are_read(void **state)
{
    struct fdinfo info = sample("fdinfo/panfrost-doc");

    (void)state;
    assert_int_equal(info.id, 14);
    assert_int_equal(info.engine_count, 2);
    assert_true(info.engines[0].time_ns == 1846584880 && info.engines[1].time_ns == 71932239);
    assert_near(info.memory_bytes, 36496 * 1024, 0);
    assert_near(info.top_hertz, 799999987, 0);
    info = sample("fdinfo/panthor-doc");
    assert_true(info.engines[0].time_ns == 111110952750);
    assert_near(info.memory_bytes, 26876 * 1024, 0);
    assert_near(sample("fdinfo/panthor-wrapped").memory_bytes, 26876 * 1024, 0);
    assert_int_equal(sample("fdinfo/reconstructed-panfrost-profiling-off").engine_count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_is_what_is_resident_in_any_unit),
        cmocka_unit_test(bad_text_is_refused),
        cmocka_unit_test(a_total_that_steps_back_is_held),
        cmocka_unit_test(panthor_wraps_at_its_timers_rate_or_starts_again),
        cmocka_unit_test(other_makers_engines_are_understood),
        cmocka_unit_test(published_samples_are_read),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
