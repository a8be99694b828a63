/* Utgard's identity, memory and busy time, on the simulated driver. */
#include <errno.h>
#include <math.h>

#include "collectors/utgard/identify.h"
#include "tests/unit/support/fake_utgard.h"

#define GPU0 LABELS("0")
#define VERTEX LABELS("0", "vertex")
#define FRAGMENT LABELS("0", "fragment")
#define MINUTE (60 * SECOND)

static const struct utgard_workload sixty_hertz = {SECOND / 60, 2 * MILLISECOND, 6 * MILLISECOND};
static const struct utgard_workload no_work = {0};

static void identity_leaves_the_node_alone(void **state)
{
    struct fake_utgard *fake = *state;

    rig_fail(fake->rig, "/dev/mali", -EACCES);
    fake_utgard_start(fake);
    assert_true(
        rig_has(fake->rig, METRIC_GPU_INFO,
                LABELS("0", "Mali-400", "Utgard", "utgard", "r9p0-01rel0", "fd4b0000.gpu")));
    assert_false(rig_has_problem(fake->rig, COLLECTOR_GPU, PROBLEM_NO_PERMISSION));
}

static ssize_t answer_as_mali_450(struct rig *rig, struct kernel_call *call)
{
    (void)rig;
    if (call->operation != KERNEL_IOCTL)
        return RIG_NOT_HANDLED;
    assert_int_equal(call->ioctl->number >> 8, 0x801084);
    assert_int_equal(call->ioctl->argument_size, 16);
    ((uint32_t *)call->ioctl->argument)[2] = (call->ioctl->number & 0xff) == 1 ? 6 : 0xcf070000;
    return 0;
}

static void without_debugfs_the_node_is_asked(void **state)
{
    struct rig *rig = ((struct fake_utgard *)*state)->rig;
    struct gpu gpu = {.node = "/dev/mali"};

    rig_remove(rig, UTGARD_FILES);
    rig->hook = answer_as_mali_450;
    assert_int_equal(identify_utgard(&rig->kernel, &gpu, &gpu.identity), 0);
    assert_string_equal(gpu.identity.model, "Mali-450");
    assert_int_equal(gpu.identity.cores, 6);
    assert_int_equal(rig->open_sources, 0);
}

static void memory_by_application_leaves_us_out(void **state)
{
    struct fake_utgard *fake = *state;
    struct rig *rig = fake->rig;

    rig_add_process(fake->rig, 2, "kthreadd");
    rig_add_process(fake->rig, 40, "mali-exporter");
    rig_add_process(fake->rig, 41, "mali-exporter");
    rig_link(rig, "/proc/self", "/proc/40");
    rig_write(rig, UTGARD_FILES "/gpu_memory",
              "  Name (:bytes)  pid  mali_mem  max_mali_mem  external_mem  ump_mem  dma_mem\n===\n"
              "  RenderThread               500   4096   8192   1000   200   30  \n"
              "  loader                     500   8192   8192   0      0     0   \n"
              "  mali-exporter              40    0      0      0      0     0   \n"
              "  mali-exporter              41    0      0      0      0     0   \n"
              "Mali mem usage: 12288\nMali mem limit: 4294967295\n");
    fake_utgard_start(fake);
    fake_utgard_run(fake, 5 * SECOND);
    assert_near(rig_value(rig, METRIC_MEMORY, GPU0), 12288, 0);
    assert_near(rig_value(rig, METRIC_APP_MEMORY, LABELS("0", "kiosk")), 13518, 0);
    assert_near(rig_value(rig, METRIC_CLIENTS, GPU0), 2, 0);
    assert_false(rig_has(rig, METRIC_APP_MEMORY, LABELS("0", "mali-exporter")));

    rig_write(rig, UTGARD_FILES "/gpu_memory", "%s", "");
    fake_utgard_run(fake, 2 * SECOND);
    assert_false(rig_has(rig, METRIC_MEMORY, GPU0));
    assert_true(rig_has_problem(rig, COLLECTOR_APPS, PROBLEM_BAD_DATA));
}

static double busy_error(struct fake_utgard *fake, int64_t ns)
{
    struct rig *rig = fake->rig;
    double busy = rig_value(rig, METRIC_BUSY_SECONDS, GPU0);
    double vertex = rig_value(rig, METRIC_ENGINE_SECONDS, VERTEX);
    double fragment = rig_value(rig, METRIC_ENGINE_SECONDS, FRAGMENT);

    fake->vertex_seconds = fake->fragment_seconds = 0;
    fake_utgard_run(fake, ns);
    busy += fake->vertex_seconds + fake->fragment_seconds;
    vertex += fake->vertex_seconds;
    fragment += fake->fragment_seconds;
    return fmax(fabs(rig_value(rig, METRIC_BUSY_SECONDS, GPU0) - busy),
                fmax(fabs(rig_value(rig, METRIC_ENGINE_SECONDS, VERTEX) - vertex),
                     fabs(rig_value(rig, METRIC_ENGINE_SECONDS, FRAGMENT) - fragment))) /
           to_seconds(ns);
}

/* Frame rates, the slot and the tick themselves, and bursts between which the GPU sleeps. */
static void sampling_locks_on_to_no_period(void **state)
{
    static const int64_t periods_us[] = {16667,  16666,  20000,   33333,   50000,   26500,  53000,
                                         106000, 250000, 1000000, 2000000, 3000000, 7000000};
    struct fake_utgard *fake = *state;
    double worst = 0;

    fake_utgard_start(fake);
    fake_utgard_run(fake, SECOND);
    for (size_t i = 0; i < COUNT_OF(periods_us); i++) {
        for (int64_t percent = 10; percent < 100; percent += 40) {
            int64_t period_ns = periods_us[i] * MICROSECOND, busy_ns = period_ns * percent / 100;

            fake_utgard_load(fake,
                             (struct utgard_workload){period_ns, busy_ns / 4, busy_ns * 3 / 4});
            fake_utgard_run(fake, 20 * SECOND - fake->rig->now_ns % SECOND);
            worst = fmax(worst, busy_error(fake, MINUTE));
            assert_near(worst, 0, 0.05);
        }
    }
    print_message("the worst error was %.3f\n", worst);
    assert_true(rig_has(fake->rig, METRIC_BUSY_SOURCE, LABELS("0", "sampling")));
    assert_false(rig_has(fake->rig, METRIC_BUSY_PEAK, GPU0));
    assert_int_equal(fake->state_reads_while_off, 0);
}

static void sampling_is_right_at_any_interval(void **state)
{
    static const int64_t intervals_ms[] = {10, 100, 15000};

    for (size_t i = 0; i < COUNT_OF(intervals_ms); i++) {
        assert_int_equal(fake_utgard_teardown(state), 0);
        assert_int_equal(fake_utgard_setup(state), 0);
        struct fake_utgard *fake = *state;

        fake->rig->settings.sampling_interval = intervals_ms[i] * MILLISECOND;
        fake_utgard_start(fake);
        fake_utgard_load(fake, sixty_hertz);
        fake_utgard_run(fake, 15 * SECOND);
        assert_near(busy_error(fake, MINUTE), 0, 0.05);
    }
}

static void sampling_is_bounded_and_stops_in_sleep(void **state)
{
    struct fake_utgard *fake = *state;
    struct rig *rig = fake->rig;

    fake_utgard_start(fake);
    fake_utgard_load(fake, sixty_hertz);
    for (int second = 0; second < 30; second++) {
        fake->state_reads = 0;
        fake_utgard_run(fake, SECOND);
        assert_in_range(fake->state_reads, 16, 20);
    }
    fake_utgard_load(fake, no_work);
    fake_utgard_run(fake, 15 * SECOND - rig->now_ns % SECOND);
    fake->state_reads = fake->writes = 0;
    for (int second = 0; second < 30; second++) {
        assert_int_equal(rig->next_pass_ns, rig->now_ns + SECOND);
        fake_utgard_run(fake, SECOND);
    }
    assert_int_equal(fake->state_reads + fake->writes, 0);
    assert_near(rig_value(rig, METRIC_BUSY_RATIO, GPU0), 0, 0);
}

/* Each burst begins just after a tick and is over before the next. */
static void bursts_between_ticks_are_not_taken_for_idleness(void **state)
{
    struct fake_utgard *fake = *state;

    fake_utgard_start(fake);
    fake_utgard_run(fake, MINUTE + 50 * MILLISECOND);
    fake_utgard_load(fake,
                     (struct utgard_workload){5 * SECOND, 100 * MILLISECOND, 700 * MILLISECOND});
    assert_near(busy_error(fake, MINUTE - 50 * MILLISECOND), 0, 0.05);
    assert_near(rig_value(fake->rig, METRIC_BUSY_RATIO, GPU0), 0.16, 0.03);
}

static void utilization_never_stands_in(void **state)
{
    struct fake_utgard *fake = *state;

    fake_utgard_start(fake);
    fake_utgard_load(fake, sixty_hertz);
    fake_utgard_run(fake, 5 * SECOND);
    rig_write(fake->rig, UTGARD_FILES "/state_dump", "Mali device driver r3p2\n");
    fake_utgard_run(fake, 10 * SECOND);
    assert_false(rig_has(fake->rig, METRIC_BUSY_RATIO, GPU0));
    assert_true(rig_has_problem(fake->rig, COLLECTOR_JOBS, PROBLEM_BAD_DATA));
}

static void count_entry(void *context, const struct job_event *job)
{
    assert_string_equal(job->app, "kiosk");
    assert_int_equal(job->ended_ns - job->started_ns, job->engine == ENGINE_VERTEX
                                                          ? sixty_hertz.vertex_ns
                                                          : sixty_hertz.fragment_ns);
    ++*(unsigned *)context;
}

static void job_events_are_exact_and_end_the_sampling(void **state)
{
    struct fake_utgard *fake = *state;
    struct rig *rig = fake->rig;
    unsigned entries = 0;

    rig->env.timeline = &(struct timeline){.job = count_entry, .context = &entries};
    fake_utgard_enable_profiling(fake);
    fake_utgard_start(fake);
    fake_utgard_run(fake, SECOND);
    fake_utgard_load(fake, sixty_hertz);
    fake_utgard_run(fake, 10 * SECOND);
    fake_utgard_load(fake, no_work);
    fake_utgard_run(fake, 2 * SECOND);

    assert_true(rig_has(rig, METRIC_BUSY_SOURCE, LABELS("0", "jobs")));
    assert_near(rig_value(rig, METRIC_BUSY_SECONDS, GPU0), fake->frames * 0.008, 1e-6);
    assert_near(rig_value(rig, METRIC_ENGINE_SECONDS, VERTEX), fake->vertex_seconds, 1e-6);
    assert_near(rig_value(rig, METRIC_APP_BUSY, LABELS("0", "kiosk", "", "fragment")),
                fake->fragment_seconds, 1e-6);
    assert_near(rig_value(rig, METRIC_JOBS, FRAGMENT), fake->frames, 0);
    assert_int_equal(entries, 2 * fake->frames);
    assert_int_equal(fake->state_reads, 0);
}

/* Each core goes on to the next job while the other finishes, so the engine never rests. */
static void overlapping_fragment_jobs_stay_apart(void **state)
{
    struct fake_utgard *fake = *state;
    struct rig *rig = fake->rig;

    fake_utgard_enable_profiling(fake);
    fake_utgard_start(fake);
    rig_run(rig, SECOND);
    for (unsigned step = 0; step < 202; step++) {
        const char *name = "mali/mali_timeline_event";
        unsigned channel = 5 + step % 2;

        if (step >= 2)
            tracepoints_fire(fake->tracepoints, 0, 0, name, "event_id=0x020%u0000", channel);
        if (step < 200)
            tracepoints_fire(fake->tracepoints, 0, 0, name, "event_id=0x010%u0000 d0=500", channel);
        rig_run(rig, 50 * MILLISECOND);
    }
    rig_run(rig, 2 * SECOND);
    assert_near(rig_value(rig, METRIC_JOBS, FRAGMENT), 100, 0);
    assert_near(rig_value(rig, METRIC_ENGINE_SECONDS, FRAGMENT), 10.05, 1e-6);
}

static void refused_events_leave_sampling(void **state)
{
    struct fake_utgard *fake = *state;

    fake_utgard_enable_profiling(fake);
    fake->tracepoints->open_error = -EACCES;
    fake_utgard_start(fake);
    fake_utgard_load(fake, sixty_hertz);
    fake_utgard_run(fake, 5 * SECOND);
    assert_true(rig_has(fake->rig, METRIC_BUSY_SOURCE, LABELS("0", "sampling")));
    assert_true(rig_has_problem(fake->rig, COLLECTOR_JOBS, PROBLEM_NO_PERMISSION));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, fake_utgard_setup, fake_utgard_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(identity_leaves_the_node_alone),
        TEST(without_debugfs_the_node_is_asked),
        TEST(memory_by_application_leaves_us_out),
        TEST(sampling_locks_on_to_no_period),
        TEST(sampling_is_right_at_any_interval),
        TEST(sampling_is_bounded_and_stops_in_sleep),
        TEST(bursts_between_ticks_are_not_taken_for_idleness),
        TEST(utilization_never_stands_in),
        TEST(job_events_are_exact_and_end_the_sampling),
        TEST(overlapping_fragment_jobs_stay_apart),
        TEST(refused_events_leave_sampling),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
