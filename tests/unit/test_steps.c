/* A stepwise monitor: what each snapshot says of the time since the one before. */
#include "tests/unit/support/rig.h"

#include <errno.h>
#include <math.h>

struct world {
    struct rig *rig;
    double count;
    unsigned samples, sample_with_loss;
    int64_t within_ns;
    int error;
};

static int sample_often(void *state, const struct environment *env, struct report *report)
{
    struct world *world = ((struct rig *)env->kernel)->context;

    (void)state;
    report_increase(report, METRIC_DDR_BYTES, LABELS("read"), world->count);
    report_ratio(report, METRIC_DDR_BANDWIDTH, LABELS("read"), world->count, world->count > 0);
    if (++world->samples == world->sample_with_loss)
        report_problem(report, PROBLEM_LOST_RECORDS, "pretended");
    if (world->within_ns)
        report_sample_within(report, world->within_ns);
    return world->error;
}

static int sample_rarely(void *state, const struct environment *env, struct report *report)
{
    (void)state;
    (void)env;
    report_increase(report, METRIC_CPU_BUSY, LABELS("0"), 2);
    report_level(report, METRIC_CPU_FREQUENCY, LABELS("0"), 1e9);
    return 0;
}

static const struct collector often = {.id = COLLECTOR_DDR, .sample = sample_often};
static const struct collector rarely = {
    .id = COLLECTOR_SYSTEM, .min_period_ns = 2 * SECOND, .sample = sample_rarely};

static int setup(void **state)
{
    struct world *world = *state = test_calloc(1, sizeof(*world));

    world->rig = rig_new();
    world->rig->context = world;
    world->rig->stepwise = true;
    world->count = 5;
    rig_start(world->rig, &often, &rarely, NULL);
    return 0;
}

static int teardown(void **state)
{
    rig_free(((struct world *)*state)->rig);
    test_free(*state);
    return 0;
}

static double bytes_in_next_step(struct world *world)
{
    rig_run(world->rig, SECOND);
    return rig_value(world->rig, METRIC_DDR_BYTES, NO_LABELS);
}

static void totals_and_rates_cover_one_step(void **state)
{
    struct world *world = *state;

    assert_true(isnan(rig_value(world->rig, METRIC_DDR_BYTES, NO_LABELS)));
    assert_near(bytes_in_next_step(world), 5, 0);
    world->count = 7;
    assert_near(bytes_in_next_step(world), 7, 0);
    assert_near(rig_value(world->rig, METRIC_DDR_BANDWIDTH, NO_LABELS), 7, 0);

    uint32_t layout = world->rig->metrics->header.layout;
    world->count = 0;
    assert_near(bytes_in_next_step(world), 0, 0);
    assert_true(isnan(rig_value(world->rig, METRIC_DDR_BANDWIDTH, NO_LABELS)));
    assert_int_equal(world->rig->metrics->header.layout, layout);
}

static void a_loss_in_an_extra_sample_spoils_its_step_alone(void **state)
{
    struct world *world = *state;

    world->within_ns = SECOND / 4;
    rig_run(world->rig, SECOND);
    assert_near(bytes_in_next_step(world), 20, 0);
    world->sample_with_loss = world->samples + 1;
    assert_true(isnan(bytes_in_next_step(world)));
    assert_near(bytes_in_next_step(world), 20, 0);
}

static void the_baseline_after_a_failure_is_not_a_count(void **state)
{
    struct world *world = *state;

    world->error = -EIO;
    rig_run(world->rig, SECOND);
    assert_false(rig_has(world->rig, METRIC_DDR_BYTES, NO_LABELS));
    world->error = 0;
    assert_true(isnan(bytes_in_next_step(world)));
    assert_near(bytes_in_next_step(world), 5, 0);
}

static void a_total_that_was_not_read_is_postponed_and_a_level_stands(void **state)
{
    struct rig *rig = ((struct world *)*state)->rig;

    rig_run(rig, SECOND);
    assert_true(rig_value(rig, METRIC_CPU_BUSY, NO_LABELS) == STEP_POSTPONED);
    assert_near(rig_value(rig, METRIC_CPU_FREQUENCY, NO_LABELS), 1e9, 0);
    rig_run(rig, SECOND);
    assert_near(rig_value(rig, METRIC_CPU_BUSY, NO_LABELS), 2, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(totals_and_rates_cover_one_step, setup, teardown),
        cmocka_unit_test_setup_teardown(a_loss_in_an_extra_sample_spoils_its_step_alone, setup,
                                        teardown),
        cmocka_unit_test_setup_teardown(the_baseline_after_a_failure_is_not_a_count, setup,
                                        teardown),
        cmocka_unit_test_setup_teardown(a_total_that_was_not_read_is_postponed_and_a_level_stands,
                                        setup, teardown),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
