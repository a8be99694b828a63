/* Busy time on kbase without the counters: from the driver's totals, and from its job events. */
#include "tests/unit/support/fake_kbase.h"

#include "collectors/kbase/debugfs.h"

#define GPU0 LABELS("0")
#define EXACT 1e-4
#define KIOSK 90
#define WESTON 100

extern const struct collector kbase_slots_collector, kbase_utilization_collector, devfreq_collector;

/* The driver's totals, which start just short of their wrap. */
struct totals {
    struct fake_kbase *kbase;
    int64_t busy_ns, idle_ns;
};

static int set_up(void **state)
{
    struct fake_kbase *kbase = *state =
        fake_kbase_new(OWN_KBASE_RECORDINGS, "g31-b43-vinstr-manual", "gpu");

    fake_kbase_add_process(kbase, WESTON, "weston");
    fake_kbase_add_process(kbase, KIOSK, "kiosk");
    return 0;
}

static int tear_down(void **state)
{
    fake_kbase_free(*state);
    return 0;
}

static double busy(const struct fake_kbase *kbase)
{
    return rig_value(kbase->rig, METRIC_BUSY_SECONDS, GPU0);
}

static void account(struct totals *totals, int busy_ms, int idle_ms)
{
    totals->busy_ns += busy_ms * MILLISECOND;
    totals->idle_ns += idle_ms * MILLISECOND;
    rig_write(totals->kbase->rig, KBASE_DEBUGFS "/dvfs_utilization",
              "busy_time: %u idle_time: %u\n", (uint32_t)(totals->busy_ns / 256 - 4000000),
              (uint32_t)(totals->idle_ns / 256 - 9000000));
}

static struct totals start_totals(struct fake_kbase *kbase)
{
    struct totals totals = {.kbase = kbase};

    account(&totals, 0, 0);
    rig_start(kbase->rig, &kbase_utilization_collector, &devfreq_collector, NULL);
    return totals;
}

static void second(struct totals *totals, int busy_ms, int idle_ms)
{
    account(totals, busy_ms, idle_ms);
    rig_run(totals->kbase->rig, SECOND);
}

static void totals_wrap_and_lag(void **state)
{
    struct totals totals = start_totals(*state);

    for (int i = 0; i < 10; i++)
        second(&totals, 400, 600);
    assert_near(busy(*state), 4, EXACT);
    assert_true(rig_has(totals.kbase->rig, METRIC_BUSY_SOURCE, LABELS("0", "driver")));

    /* The governor's polls do not keep step with our reads. */
    for (int i = 0; i < 10; i++)
        second(&totals, i % 2 ? 900 : 1100, 0);
    assert_near(busy(*state), 14, EXACT);
}

static void totals_that_wrap_within_an_interval_lose_nothing(void **state)
{
    struct rig *rig = ((struct fake_kbase *)*state)->rig;

    rig->settings.sampling_interval = rig->settings.sampling_window = 1800 * SECOND;
    struct totals totals = start_totals(*state);
    for (int i = 0; i < 1800; i++)
        second(&totals, 800, 200);
    assert_near(busy(*state), 1440, 0.01);
}

static void totals_that_stand_still_are_no_idle_gpu(void **state)
{
    struct totals totals = start_totals(*state);
    struct rig *rig = totals.kbase->rig;

    rig_run(rig, 30 * SECOND);
    assert_false(rig_has(rig, METRIC_BUSY_RATIO, GPU0));
    assert_true(rig_has_problem(rig, COLLECTOR_GPU, PROBLEM_NO_BUSY_SOURCE));

    second(&totals, 500, 30500);
    for (int i = 0; i < 19; i++)
        second(&totals, 500, 500);
    assert_near(busy(*state), 10, EXACT);
    rig_run(rig, 10 * SECOND);
    assert_false(rig_has(rig, METRIC_BUSY_RATIO, GPU0));
}

static void totals_catch_up_after_a_long_job_or_a_sleep(void **state)
{
    struct totals totals = start_totals(*state);

    second(&totals, 0, 1000);
    second(&totals, 0, 200);
    second(&totals, 1600, 200);
    assert_near(busy(*state), 1.6, EXACT);

    totals.kbase->asleep = true;
    second(&totals, 300, 100);
    rig_run(totals.kbase->rig, 1200 * SECOND);
    assert_near(rig_value(totals.kbase->rig, METRIC_BUSY_RATIO, GPU0), 0, 0);
    totals.kbase->asleep = false;
    second(&totals, 700, 1200900);
    assert_near(busy(*state), 2.6, EXACT);
}

static void cut_totals_are_refused(void **state)
{
    struct kbase_utilization totals;

    (void)state;
    assert_int_equal(kbase_parse_utilization("busy_time: 1 idle_time: 2 protm_time: 3\n", &totals),
                     0);
    assert_true(totals.busy == 1 && totals.idle == 2);
    assert_true(kbase_parse_utilization("busy_time: 1 idle_time: 2", &totals) < 0);
    assert_true(kbase_parse_utilization("busy_time: 4294967296 idle_time: 2\n", &totals) < 0);
}

static void start_events(struct fake_kbase *kbase)
{
    fake_kbase_add_job_event(kbase, true);
    rig_start(kbase->rig, &kbase_slots_collector, NULL);
}

static void after(struct fake_kbase *kbase, int ms, enum slot_event event, unsigned slot, int pid,
                  unsigned atom)
{
    rig_run(kbase->rig, ms * MILLISECOND);
    fake_kbase_fire(kbase, event, slot, pid, atom);
}

static void assert_fragment_times(struct fake_kbase *kbase, double kiosk, double weston)
{
    struct rig *rig = kbase->rig;

    rig_run(rig, 2 * SECOND);
    assert_near(rig_value(rig, METRIC_ENGINE_SECONDS, LABELS("0", "fragment")), kiosk + weston,
                EXACT);
    assert_near(rig_value(rig, METRIC_APP_BUSY, LABELS("0", "kiosk", "", "fragment")), kiosk,
                EXACT);
    assert_near(rig_value(rig, METRIC_APP_BUSY, LABELS("0", "weston", "", "fragment")), weston,
                EXACT);
}

static void a_job_runs_when_the_one_before_it_stops(void **state)
{
    struct fake_kbase *kbase = *state;

    start_events(kbase);
    after(kbase, 10, SLOT_START, 0, KIOSK, 1);
    after(kbase, 10, SLOT_START, 0, WESTON, 1);
    after(kbase, 90, SLOT_STOP, 0, 0, 0);
    after(kbase, 10, SLOT_START, 1, KIOSK, 2);
    after(kbase, 20, SLOT_STOP, 0, 0, 0);
    after(kbase, 30, SLOT_STOP, 1, 0, 0);
    tracepoints_fire(kbase->tracepoints, 0, 0, "mali/mali_job_slots_event",
                     "gpu_id=1 event_id=0x1000000 tgid=90");
    assert_fragment_times(kbase, 0.1, 0.03);
    assert_near(busy(kbase), 0.16, EXACT);
    assert_near(rig_value(kbase->rig, METRIC_ENGINE_SECONDS, LABELS("0", "vertex_compute")), 0.05,
                EXACT);
    assert_near(rig_value(kbase->rig, METRIC_JOBS, LABELS("0", "fragment")), 2, 0);
}

static void a_soft_stop_empties_the_slot(void **state)
{
    struct fake_kbase *kbase = *state;

    start_events(kbase);
    after(kbase, 10, SLOT_START, 0, KIOSK, 1);
    after(kbase, 0, SLOT_START, 0, KIOSK, 2);
    after(kbase, 100, SLOT_SOFT_STOP, 0, 0, 0);
    after(kbase, 10, SLOT_START, 0, WESTON, 1);
    after(kbase, 20, SLOT_STOP, 0, 0, 0);
    /* As the oldest releases tell it. */
    after(kbase, 10, SLOT_START, 0, KIOSK, 1);
    after(kbase, 50, SLOT_SOFT_STOP, 0, 0, 0);
    after(kbase, 0, SLOT_STOP, 0, 0, 0);
    assert_fragment_times(kbase, 0.15, 0.02);
    assert_near(rig_value(kbase->rig, METRIC_JOBS, LABELS("0", "fragment")), 1, 0);
}

static void a_job_that_is_taken_out_unseen_leaves_no_ghost(void **state)
{
    struct fake_kbase *kbase = *state;

    start_events(kbase);
    after(kbase, 10, SLOT_START, 0, KIOSK, 1);
    after(kbase, 0, SLOT_START, 0, KIOSK, 2);
    after(kbase, 100, SLOT_STOP, 0, 0, 0);
    after(kbase, 0, SLOT_START, 0, WESTON, 1);
    after(kbase, 0, SLOT_START, 0, KIOSK, 2);
    after(kbase, 20, SLOT_STOP, 0, 0, 0);
    after(kbase, 40, SLOT_STOP, 0, 0, 0);
    assert_fragment_times(kbase, 0.14, 0.02);
}

/* The urgent job is over before the other comes back, so its stop passed for the other's. */
static void a_ghost_that_took_a_stop_is_found_out(void **state)
{
    struct fake_kbase *kbase = *state;

    start_events(kbase);
    after(kbase, 10, SLOT_START, 0, KIOSK, 201);
    after(kbase, 0, SLOT_START, 0, KIOSK, 202);
    after(kbase, 100, SLOT_STOP, 0, 0, 0);
    after(kbase, 0, SLOT_START, 0, WESTON, 1);
    after(kbase, 1, SLOT_STOP, 0, 0, 0);
    after(kbase, 1, SLOT_START, 0, KIOSK, 202);
    after(kbase, 888, SLOT_STOP, 0, 0, 0);
    for (unsigned i = 0; i < 40; i++) {
        after(kbase, 400, SLOT_START, 0, KIOSK, i);
        after(kbase, 50, SLOT_STOP, 0, 0, 0);
        rig_run(kbase->rig, 50 * MILLISECOND);
    }
    assert_near(rig_value(kbase->rig, METRIC_BUSY_RATIO, GPU0), 0.1, EXACT);
}

static void sleep_gives_a_ghost_away(void **state)
{
    struct fake_kbase *kbase = *state;

    start_events(kbase);
    after(kbase, 0, SLOT_START, 0, KIOSK, 200);
    kbase->asleep = true;
    for (unsigned i = 0; i < 40; i++) {
        after(kbase, 400, SLOT_START, 0, KIOSK, i);
        after(kbase, 50, SLOT_STOP, 0, 0, 0);
        rig_run(kbase->rig, 50 * MILLISECOND);
    }
    assert_near(rig_value(kbase->rig, METRIC_BUSY_RATIO, GPU0), 0.1, EXACT);
}

static void events_that_never_fire_are_no_idle_gpu(void **state)
{
    struct fake_kbase *kbase = *state;

    start_events(kbase);
    rig_run(kbase->rig, 60 * SECOND);
    assert_false(rig_has(kbase->rig, METRIC_BUSY_SECONDS, GPU0));
    assert_false(rig_has(kbase->rig, METRIC_JOBS, GPU0));
    after(kbase, 10, SLOT_START, 0, KIOSK, 1);
    after(kbase, 300, SLOT_STOP, 0, 0, 0);
    rig_run(kbase->rig, 60 * SECOND);
    assert_near(busy(kbase), 0.3, EXACT);
    assert_near(rig_value(kbase->rig, METRIC_BUSY_RATIO, GPU0), 0, 0);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(totals_wrap_and_lag),
        TEST(totals_that_wrap_within_an_interval_lose_nothing),
        TEST(totals_that_stand_still_are_no_idle_gpu),
        TEST(totals_catch_up_after_a_long_job_or_a_sleep),
        cmocka_unit_test(cut_totals_are_refused),
        TEST(a_job_runs_when_the_one_before_it_stops),
        TEST(a_soft_stop_empties_the_slot),
        TEST(a_job_that_is_taken_out_unseen_leaves_no_ghost),
        TEST(a_ghost_that_took_a_stop_is_found_out),
        TEST(sleep_gives_a_ghost_away),
        TEST(events_that_never_fire_are_no_idle_gpu),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
