/* What the scheduler and the store do for every collector after a pause or a shortage. */
#include <errno.h>

#include "tests/unit/support/rig.h"

#define GPU0 LABELS("0")
#define OPTIONAL_FILE "/sys/optional"

struct worker {
    bool has_file;
    int64_t sampled_ns;
};

/* Like many collectors, it does without a file that it cannot read at the start. */
static int open_worker(void *state, const struct environment *env, struct report *report)
{
    struct worker *worker = state;
    int64_t value;

    (void)report;
    worker->has_file = kernel_read_number(env->kernel, &value, OPTIONAL_FILE) >= 0;
    worker->sampled_ns = kernel_now(env->kernel);
    return 0;
}

static int sample_worker(void *state, const struct environment *env, struct report *report)
{
    struct worker *worker = state;
    const double *share = ((struct rig *)env->kernel)->context;
    struct busy_span span = {.from_ns = worker->sampled_ns, .to_ns = kernel_now(env->kernel)};

    span.busy[ENGINE_ANY] = *share * to_seconds(span.to_ns - span.from_ns);
    report_busy(report, BUSY_JOBS, &span);
    if (worker->has_file)
        report_increase(report, METRIC_JOBS, LABELS("fragment"), 1);
    worker->sampled_ns = span.to_ns;
    return 0;
}

static const struct collector worker_collector = {.id = COLLECTOR_JOBS,
                                                  .drivers = GPU_PANFROST,
                                                  .state_size = sizeof(struct worker),
                                                  .open = open_worker,
                                                  .sample = sample_worker};

static struct rig *new_rig(double *share)
{
    struct rig *rig = rig_new();

    rig->context = share;
    rig_add_drm_gpu(rig, "panfrost");
    rig_write(rig, OPTIONAL_FILE, "1");
    return rig;
}

static void a_pause_counts_in_the_total_and_in_no_gauge(void **state)
{
    double share = 0.2;
    struct rig *rig = new_rig(&share);

    (void)state;
    rig_start(rig, &worker_collector, NULL);
    rig_run(rig, 10 * SECOND);
    share = 0.5;
    rig->now_ns += 90900 * MILLISECOND;
    rig->next_pass_ns = monitor_step(rig->monitor);
    assert_near(rig_value(rig, METRIC_BUSY_SECONDS, GPU0), 2 + 45.45, 1e-6);
    assert_false(rig_has(rig, METRIC_BUSY_RATIO, GPU0));
    assert_false(rig_has(rig, METRIC_BUSY_PEAK, GPU0));

    share = 1;
    rig_run(rig, 100 * MILLISECOND);
    assert_false(rig_has(rig, METRIC_BUSY_RATIO, GPU0));

    share = 0.1;
    rig_run(rig, SECOND);
    assert_near(rig_value(rig, METRIC_BUSY_RATIO, GPU0), 0.1, 1e-6);
    assert_near(rig_value(rig, METRIC_BUSY_PEAK, GPU0), 0.1, 1e-6);
    rig_free(rig);
}

static void a_shortage_at_the_start_loses_nothing_for_good(void **state)
{
    static const int shortages[] = {-EMFILE, -ENFILE, -ENOMEM};
    double share = 0.2;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(shortages); i++) {
        struct rig *rig = new_rig(&share);

        rig_fail(rig, OPTIONAL_FILE, shortages[i]);
        rig_start(rig, &worker_collector, NULL);
        assert_true(rig_has_problem(rig, COLLECTOR_JOBS, PROBLEM_NO_RESOURCES));
        rig_write(rig, OPTIONAL_FILE, "1");
        rig_run(rig, 2 * SECOND);
        assert_true(rig_has(rig, METRIC_JOBS, GPU0));
        assert_false(rig_has_problem(rig, COLLECTOR_JOBS, PROBLEM_NO_RESOURCES));
        rig_free(rig);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pause_counts_in_the_total_and_in_no_gauge),
        cmocka_unit_test(a_shortage_at_the_start_loses_nothing_for_good),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
