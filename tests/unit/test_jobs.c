#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "tests/unit/support/tracepoints.h"

extern const struct collector drm_jobs_collector;

#define DEVICE "ff9a0000.gpu"
#define FENCE_MADE "dma_fence/dma_fence_init"
#define EXACT 1e-6
#define LIGHT 100
#define HEAVY 200
#define FRAGMENT 0
#define VERTEX 1

/* A driver on a kernel. */
struct form {
    const char *driver;
    const char *rings[2], *timelines[2];
    const char *vertex_engine;
    enum {
        NAME_IS_POINTER,
        NAME_IS_TEXT,
        STABLE_NAMES
    } events;
    unsigned long_size;
};

#define PANFROST(...)                                                                              \
    "panfrost", {__VA_ARGS__}, {"panfrost-js-0", "panfrost-js-1"}, "vertex_compute"
#define LIMA(...) "lima", {__VA_ARGS__}, {"pp", "gp"}, "vertex"
static const struct form panfrost_5_10 = {PANFROST("0xc0de", "0xc0de"), NAME_IS_POINTER, 4};
static const struct form panfrost_6 = {PANFROST("pan_js", "pan_js"), NAME_IS_TEXT, 8};
static const struct form panfrost_7_2 = {PANFROST("fragment", "vertex-tiler"), STABLE_NAMES, 8};
static const struct form lima_5_10 = {LIMA("0xc0de", "0xc0df"), NAME_IS_POINTER, 8};
static const struct form lima_6 = {LIMA("pp", "gp"), NAME_IS_TEXT, 4};
static const struct form lima_7_2 = {LIMA("pp", "gp"), STABLE_NAMES, 8};

struct bench {
    const struct form *form;
    struct rig *rig;
    struct tracepoints *kernel;
    const char *queued, *run, *done;
    struct timeline timeline;
    struct job_event last_job;
    unsigned job_count;
};

static void keep_job(void *context, const struct job_event *job)
{
    struct bench *bench = context;

    bench->last_job = *job;
    bench->last_job.app = strcmp(job->app, "heavy") == 0 ? "heavy" : "another";
    bench->job_count++;
}

static void define_events(struct bench *bench)
{
    static const char *const job_fields[] = {
        "void * entity; struct dma_fence * fence; const char * name; u64 id",
        "void * entity; struct dma_fence * fence; __data_loc char[] name; u64 id",
        ("__data_loc char[] name; u32 job_count; int hw_job_count; __data_loc char[] dev; "
         "u64 fence_context; u64 fence_seqno; u64 client_id"),
    };
    bool stable = bench->form->events == STABLE_NAMES;

    bench->queued = stable ? "gpu_scheduler/drm_sched_job_queue" : "gpu_scheduler/drm_sched_job";
    bench->run = stable ? "gpu_scheduler/drm_sched_job_run" : "gpu_scheduler/drm_run_job";
    bench->done =
        stable ? "gpu_scheduler/drm_sched_job_done" : "gpu_scheduler/drm_sched_process_job";
    tracepoints_define(bench->kernel, bench->queued, job_fields[bench->form->events]);
    tracepoints_define(bench->kernel, bench->run, job_fields[bench->form->events]);
    tracepoints_define(bench->kernel, bench->done,
                       stable ? "u64 fence_context; u64 fence_seqno" : "struct dma_fence * fence");
    tracepoints_define(bench->kernel, FENCE_MADE,
                       "__data_loc char[] driver; __data_loc char[] timeline; u32 context");
}

static void set_power(struct bench *bench, const char *status)
{
    rig_write(bench->rig, RIG_GPU_PATH "/power/runtime_status", "%s\n", status);
    rig_write(bench->rig, RIG_GPU_PATH "/power/runtime_active_time", "0\n");
}

static int set_up(void **state)
{
    struct bench *bench = calloc(1, sizeof(*bench));

    bench->form = *state;
    bench->rig = rig_new();
    bench->kernel = tracepoints_new(bench->rig);
    bench->kernel->long_size = bench->form->long_size;
    bench->timeline = (struct timeline){.job = keep_job, .context = bench};
    bench->rig->env.timeline = &bench->timeline;
    define_events(bench);
    rig_add_drm_gpu(bench->rig, bench->form->driver);
    rig_add_process(bench->rig, LIGHT, "light");
    rig_add_process(bench->rig, HEAVY, "heavy");
    *state = bench;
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

static void pass(struct bench *bench, int64_t ms)
{
    rig_run(bench->rig, ms * MILLISECOND);
}

static struct bench *start(struct bench *bench, const char *power)
{
    set_power(bench, power);
    rig_start(bench->rig, &drm_jobs_collector, NULL);
    set_power(bench, "active");
    pass(bench, 10);
    return bench;
}

static void fire(struct bench *bench, int cpu, int pid, const char *event, unsigned fence,
                 const char *ring, const char *device)
{
    tracepoints_fire(bench->kernel, cpu, pid, event,
                     "fence=%u fence_context=%u fence_seqno=1 name=%s dev=%s", fence, fence, ring,
                     device);
}

static void submit(struct bench *bench, unsigned fence, int slot, int pid)
{
    fire(bench, 0, pid, bench->queued, fence, bench->form->rings[slot], DEVICE);
    fire(bench, 1, 10 + slot, bench->run, fence, bench->form->rings[slot], DEVICE);
    tracepoints_fire(bench->kernel, 2, 10 + slot, FENCE_MADE, "driver=%s timeline=%s",
                     bench->form->driver, bench->form->timelines[slot]);
}

static void finish(struct bench *bench, unsigned fence)
{
    fire(bench, 3, 0, bench->done, fence, "", "");
}

static void run_job(struct bench *bench, int pid, int64_t busy_ms, int64_t idle_ms)
{
    submit(bench, 1, FRAGMENT, pid);
    pass(bench, busy_ms);
    finish(bench, 1);
    pass(bench, idle_ms);
}

static double busy(const struct bench *bench)
{
    return rig_value(bench->rig, METRIC_BUSY_SECONDS, LABELS("0"));
}

static double app_busy(const struct bench *bench, const char *app)
{
    return rig_value(bench->rig, METRIC_APP_BUSY, LABELS("0", app, "", "fragment"));
}

static void engines_overlap_and_jobs_span_samples(void **state)
{
    struct bench *bench = start(*state, "suspended");

    pass(bench, 800);
    submit(bench, 1, FRAGMENT, LIGHT);
    pass(bench, 100);
    submit(bench, 2, VERTEX, LIGHT);
    pass(bench, 200);
    assert_near(busy(bench), 0.19, EXACT);
    finish(bench, 1);
    pass(bench, 50);
    finish(bench, 2);
    pass(bench, 1000);

    assert_near(busy(bench), 0.35, EXACT);
    assert_near(rig_value(bench->rig, METRIC_ENGINE_SECONDS, LABELS("0", "fragment")), 0.3, EXACT);
    assert_near(
        rig_value(bench->rig, METRIC_ENGINE_SECONDS, LABELS("0", bench->form->vertex_engine)), 0.25,
        EXACT);
    assert_near(rig_value(bench->rig, METRIC_JOBS, LABELS("0", "fragment")), 1, 0);
    assert_near(app_busy(bench, "light"), 0.3, EXACT);
    assert_true(rig_has(bench->rig, METRIC_BUSY_SOURCE, LABELS("0", "jobs")));
}

static void other_drivers_and_cancelled_jobs_count_for_nothing(void **state)
{
    struct bench *bench = start(*state, "suspended");
    const char *ring = bench->form->events == NAME_IS_POINTER ? "0xbeef" : "npu";

    run_job(bench, LIGHT, 100, 100);
    fire(bench, 0, HEAVY, bench->queued, 9, ring, "ff100000.npu");
    fire(bench, 1, 30, bench->run, 9, ring, "ff100000.npu");
    tracepoints_fire(bench->kernel, 1, 30, FENCE_MADE, "driver=etnaviv timeline=pp");
    run_job(bench, LIGHT, 100, 300);
    finish(bench, 9);
    fire(bench, 1, 10, bench->run, 8, bench->form->rings[FRAGMENT], DEVICE);
    finish(bench, 8);
    pass(bench, 1);
    tracepoints_fire(bench->kernel, 1, 10, FENCE_MADE, "driver=%s timeline=%s", bench->form->driver,
                     bench->form->timelines[FRAGMENT]);
    pass(bench, 1000);
    assert_near(busy(bench), 0.2, EXACT);
    assert_near(rig_value(bench->rig, METRIC_BUSY_RATIO, LABELS("0")), 0.2, EXACT);
}

static void a_job_behind_another_is_not_counted_twice(void **state)
{
    struct bench *bench = start(*state, "suspended");
    int64_t queued_ns = bench->rig->now_ns + MILLISECOND;

    submit(bench, 1, FRAGMENT, LIGHT);
    pass(bench, 1);
    submit(bench, 2, FRAGMENT, HEAVY);
    pass(bench, 199);
    finish(bench, 1);
    pass(bench, 400);
    finish(bench, 2);
    pass(bench, 1000);

    assert_near(busy(bench), 0.6, EXACT);
    assert_near(app_busy(bench, "light"), 0.2, EXACT);
    assert_near(app_busy(bench, "heavy"), 0.4, EXACT);
    assert_int_equal(bench->job_count, 2);
    assert_int_equal(bench->last_job.queued_ns, queued_ns);
    assert_int_equal(bench->last_job.started_ns, queued_ns + 199 * MILLISECOND);
    assert_int_equal(bench->last_job.ended_ns, queued_ns + 599 * MILLISECOND);
    assert_int_equal(bench->last_job.pid, HEAVY);
    assert_string_equal(bench->last_job.app, "heavy");
}

static void the_time_of_programs_that_are_gone_or_too_many_still_counts(void **state)
{
    struct bench *bench = start(*state, "suspended");

    for (int pid = 1000; pid < 1300; pid++)
        run_job(bench, pid, 1, 1);
    pass(bench, 1000);
    assert_near(app_busy(bench, "unknown"), 0.3, EXACT);
}

static void a_job_that_began_before_us_is_not_idle_time(void **state)
{
    struct bench *bench = start(*state, "active");

    pass(bench, 3490);
    assert_false(rig_has(bench->rig, METRIC_BUSY_RATIO, LABELS("0")));
    finish(bench, 5);
    pass(bench, 100);
    run_job(bench, LIGHT, 250, 150);
    assert_near(rig_value(bench->rig, METRIC_BUSY_RATIO, LABELS("0")), 0.5, EXACT);
}

static void a_lost_end_does_not_read_as_busy_for_ever(void **state)
{
    struct bench *bench = start(*state, "suspended");

    submit(bench, 1, FRAGMENT, LIGHT);
    pass(bench, 40000);
    assert_true(busy(bench) < (bench->form == &lima_6 ? 11 : 1));
    assert_near(rig_value(bench->rig, METRIC_BUSY_RATIO, LABELS("0")), 0, EXACT);
}

static void a_sleeping_gpu_runs_no_job(void **state)
{
    struct bench *bench = start(*state, "suspended");

    submit(bench, 1, FRAGMENT, LIGHT);
    set_power(bench, "suspended");
    pass(bench, 8000);
    assert_false(rig_has(bench->rig, METRIC_BUSY_SECONDS, LABELS("0")) && busy(bench) > 1);
    pass(bench, 12000);
    assert_true(busy(bench) < 1);
}

static void a_key_that_comes_again_shows_a_lost_end(void **state)
{
    struct bench *bench = start(*state, "suspended");

    submit(bench, 1, FRAGMENT, LIGHT);
    pass(bench, 490);
    run_job(bench, LIGHT, 100, 400);
    assert_near(busy(bench), 0.1, EXACT);
    assert_near(rig_value(bench->rig, METRIC_BUSY_RATIO, LABELS("0")), 0.2, EXACT);
}

static void run_fast_jobs(struct bench *bench, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        submit(bench, 1, FRAGMENT, LIGHT);
        rig_run(bench->rig, 30 * MICROSECOND);
        finish(bench, 1);
        rig_run(bench->rig, 70 * MICROSECOND);
    }
}

static void lost_records_leave_a_gap_and_then_10000_jobs_a_second_are_kept_up_with(void **state)
{
    struct bench *bench = *state;

    bench->rig->settings.sampling_window = SECOND;
    run_fast_jobs(start(bench, "suspended"), 9900);
    assert_true(rig_has_problem(bench->rig, COLLECTOR_JOBS, PROBLEM_LOST_RECORDS));
    assert_near(rig_value(bench->rig, METRIC_BUSY_RATIO, LABELS("0")), 0.3, 0.01);
    assert_true(busy(bench) < 0.2);

    bench->job_count = 0;
    run_fast_jobs(bench, 20000);
    assert_false(rig_has_problem(bench->rig, COLLECTOR_JOBS, PROBLEM_LOST_RECORDS));
    assert_int_equal(bench->job_count, 20000);
    assert_near(rig_value(bench->rig, METRIC_BUSY_RATIO, LABELS("0")), 0.3, 0.001);
}

static void two_gpus_are_not_mixed_up(void **state)
{
    struct bench *bench = *state;

    rig_link(bench->rig, "/sys/class/drm/renderD129/device", "/sys/devices/platform/ffa00000.gpu");
    rig_link(bench->rig, "/sys/devices/platform/ffa00000.gpu/driver",
             "/sys/bus/platform/drivers/panfrost");
    run_job(start(bench, "suspended"), LIGHT, 100, 1000);
    assert_near(rig_value(bench->rig, METRIC_GPUS, NO_LABELS), 2, 0);
    if (bench->form->events == STABLE_NAMES) {
        assert_near(busy(bench), 0.1, EXACT);
        assert_near(rig_value(bench->rig, METRIC_BUSY_SECONDS, LABELS("1")), 0, 0);
    } else {
        assert_false(rig_has(bench->rig, METRIC_BUSY_SECONDS, LABELS("0")));
        assert_true(rig_has_problem(bench->rig, COLLECTOR_JOBS, PROBLEM_AMBIGUOUS));
    }
}

static void work_that_begins_in_a_long_interval_is_not_lost(void **state)
{
    struct bench *bench = *state;

    bench->rig->settings.sampling_interval = bench->rig->settings.sampling_window = 60 * SECOND;
    pass(start(bench, "suspended"), 70000);
    for (int job = 0; job < 4800; job++)
        run_job(bench, LIGHT, 2, 3);
    pass(bench, 30000);
    assert_near(busy(bench), 9.6, EXACT);
    assert_near(app_busy(bench, "light"), 9.6, EXACT);
}

static void a_source_that_is_not_allowed_gives_no_busy_time(void **state)
{
    struct bench *bench = *state;

    bench->rig->settings.gpu_busy_sources = 1U << BUSY_FDINFO;
    run_job(start(bench, "suspended"), LIGHT, 100, 1000);
    assert_false(rig_has(bench->rig, METRIC_BUSY_SECONDS, LABELS("0")));
    assert_near(app_busy(bench, "light"), 0.1, EXACT);
}

#define ON(form, test)                                                                             \
    {                                                                                              \
#test " on " #form, test, set_up, tear_down, (void *)&(form)                               \
    }
#define ON_ALL(test)                                                                               \
    ON(panfrost_5_10, test), ON(panfrost_6, test), ON(panfrost_7_2, test), ON(lima_5_10, test),    \
        ON(lima_6, test), ON(lima_7_2, test)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_ALL(engines_overlap_and_jobs_span_samples),
        ON_ALL(other_drivers_and_cancelled_jobs_count_for_nothing),
        ON(panfrost_6, a_job_behind_another_is_not_counted_twice),
        ON(lima_6, the_time_of_programs_that_are_gone_or_too_many_still_counts),
        ON(lima_6, a_job_that_began_before_us_is_not_idle_time),
        ON(lima_6, a_lost_end_does_not_read_as_busy_for_ever),
        ON(panfrost_6, a_lost_end_does_not_read_as_busy_for_ever),
        ON(lima_6, a_sleeping_gpu_runs_no_job),
        ON(panfrost_6, a_key_that_comes_again_shows_a_lost_end),
        ON(panfrost_6, lost_records_leave_a_gap_and_then_10000_jobs_a_second_are_kept_up_with),
        ON(panfrost_6, two_gpus_are_not_mixed_up),
        ON(panfrost_7_2, two_gpus_are_not_mixed_up),
        ON(lima_6, work_that_begins_in_a_long_interval_is_not_lost),
        ON(lima_6, a_source_that_is_not_allowed_gives_no_busy_time),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
