/* Hundreds of days on a simulated clock, with all collectors at once and every total that wraps. */
#include <math.h>

#include "tests/unit/support/whole_board.h"

#define GPU0 LABELS("0")
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

/* One job an hour. Tracepoints are read each second if the exporter may wake that often. */
static struct whole_board *start(enum board_kind kind, int64_t job_ns, int64_t wake_step_ns)
{
    struct whole_board *board = board_new(kind);
    struct rig *rig = board->rig;

    rig->settings.sampling_interval = HOUR;
    rig->settings.sampling_window = rig->settings.sampling_peak_window = 4 * HOUR;
    board->wake_step_ns = wake_step_ns;
    board->period_ns = HOUR;
    board->job_ns = job_ns;
    board_start(board, &rig->kernel);
    return board;
}

#define assert_total(board, metric, labels, truth, tolerance)                                      \
    assert_near(rig_value((board)->rig, metric, labels), truth, tolerance)

static void check_board_totals(const struct whole_board *board)
{
    double seconds = to_seconds(board->rig->now_ns - board->made_ns);
    double slow = board_slow_seconds(board), fast = board_fast_seconds(board);

    assert_total(board, METRIC_POWERED, GPU0, slow + fast, 0.1);
    assert_total(board, METRIC_FREQUENCY_SECONDS, LABELS("0", "200000000"), slow, 0.1);
    assert_total(board, METRIC_FREQUENCY_SECONDS, LABELS("0", "800000000"), fast, 0.1);
    assert_total(board, METRIC_TRANSITIONS, GPU0, seconds * BOARD_TRANSITIONS, 2);
    assert_total(board, METRIC_CPU_BUSY, LABELS("3"), seconds * BOARD_CPU_SHARE, 0.1);
    assert_total(board, METRIC_CPU_CYCLES, LABELS("3"), seconds * BOARD_CPU_CYCLES, 1e4);
    assert_total(board, METRIC_DDR_BYTES, LABELS("read_write"), seconds * BOARD_DDR_BYTES, 1e5);
    assert_total(board, METRIC_THROTTLED, GPU0, seconds, 1e-3);
    assert_total(board, METRIC_ENERGY, GPU0, seconds * BOARD_WATTS, 1e-3);
    assert_total(board, METRIC_FRAMES, LABELS("0"), (double)board->frames, 0);
    assert_total(board, METRIC_APP_CPU, LABELS("0", "kiosk"), seconds * BOARD_CPU_SHARE, 2);
    FOR_EACH_ROW (row, board->rig->metrics, METRIC_COLLECTOR_UP)
        assert_near(board->rig->metrics->values[row], 1, 0);
    check_bodies(board->rig->metrics);
}

static void check_busy_totals(const struct whole_board *board, const char *source, double tolerance)
{
    assert_true(rig_has(board->rig, METRIC_BUSY_SOURCE, LABELS("0", source)));
    assert_total(board, METRIC_BUSY_SECONDS, GPU0, to_seconds(board->busy_ns), tolerance);
    assert_total(board, METRIC_BUSY_RATIO, GPU0, (double)board->job_ns / (double)board->period_ns,
                 1e-4);
}

static void reload(struct whole_board *board, int64_t interval_ns, int hold)
{
    board->rig->settings.sampling_interval = interval_ns;
    board->rig->settings.hwcnt_hold = hold;
    board->wake_step_ns = hold == HOLD_ALWAYS ? 0 : interval_ns;
    board_reload(board);
}

/* Held counters are read twice a second, so that is done for one minute in every ten days. */
static void panfrost_for_400_days(void **state)
{
    struct whole_board *board = start(BOARD_PANFROST, 400 * MILLISECOND, HOUR);

    (void)state;
    for (int day = 0; day < 400; day += 10) {
        reload(board, SECOND, HOLD_ALWAYS);
        board_run(board, MINUTE);
        assert_total(board, METRIC_ACTIVE_CYCLES, GPU0, (double)board->dumped_cycles, 0);
        reload(board, HOUR, HOLD_AUTO);
        board_log_reset(board);
        board_run(board, 10 * DAY - MINUTE);
    }
    monitor_flush(board->rig->monitor);
    assert_true(board->dumped_cycles > UINT32_MAX && board->held_ns == 40 * MINUTE);
    check_board_totals(board);
    check_busy_totals(board, "jobs", 1);
    assert_total(board, METRIC_JOBS, LABELS("0", "fragment"), 400 * 24, 0);
    assert_total(board, METRIC_APP_BUSY, LABELS("0", "kiosk", "kiosk.service", "fragment"),
                 to_seconds(board->busy_ns), 1);
    assert_total(board, METRIC_HWCNT_OBSERVED, GPU0, 40 * 60, 1e-6);
    assert_total(board, METRIC_RESETS, GPU0, 40, 0);
    board_free(board);
}

/* The driver's busy total wraps after 1100 s of work, which is less than one interval holds. */
static void kbase_for_400_days(void **state)
{
    struct whole_board *board = start(BOARD_KBASE_G610, 30 * MINUTE, HOUR / 4);

    (void)state;
    board_run(board, HOUR);
    double cycles_in_a_sample = rig_value(board->rig, METRIC_ACTIVE_CYCLES, GPU0);
    assert_true(cycles_in_a_sample > 0);
    board_run(board, 400 * DAY - HOUR);
    check_board_totals(board);
    check_busy_totals(board, "driver", 1);
    assert_total(board, METRIC_HWCNT_OBSERVED, GPU0, to_seconds(400 * DAY), 1e-3);
    assert_total(board, METRIC_ACTIVE_CYCLES, GPU0, cycles_in_a_sample * 400 * 24, 0);
    board_free(board);
}

static void a_stop_past_the_wrap_of_kbase_gives_no_figure(void **state)
{
    struct whole_board *board = start(BOARD_KBASE_G610, 30 * MINUTE, HOUR / 4);

    (void)state;
    board->rig->settings.collector_on[COLLECTOR_HWCNT] = false;
    board_reload(board);
    board_run(board, 4 * HOUR);
    board->stopped = true;
    board_run(board, HOUR - 1);
    board->stopped = false;
    board_run(board, 1);
    assert_false(rig_has(board->rig, METRIC_BUSY_RATIO, GPU0));
    board_run(board, 5 * HOUR);
    assert_total(board, METRIC_BUSY_SECONDS, GPU0, 9 * 1800, 1);
    board_free(board);
}

/* A client's time wraps after 769 s of work, so it is read often, and this is over 100 wraps. */
static void panthor_for_two_days(void **state)
{
    struct whole_board *board = start(BOARD_PANTHOR, 30 * MINUTE, HOUR / 256);

    (void)state;
    board_run(board, 2 * DAY);
    check_board_totals(board);
    check_busy_totals(board, "fdinfo", 1);
    assert_total(board, METRIC_APP_BUSY, LABELS("0", "kiosk"), to_seconds(board->busy_ns), 1);
    board_free(board);
}

/* Time asleep is in no total. The interval that a suspend falls in may be lost, and no more. */
static void every_board_counts_on_after_a_suspend(void **state)
{
    (void)state;
    for (enum board_kind kind = 0; kind < BOARD_KINDS; kind++) {
        struct whole_board *board = board_new(kind);

        board->rig->settings.hwcnt_hold = HOLD_ALWAYS;
        board_start(board, &board->rig->kernel);
        board_run(board, 30 * SECOND);
        double missed =
            to_seconds(board->busy_ns) - rig_value(board->rig, METRIC_BUSY_SECONDS, GPU0);
        board_run(board, 500 * MILLISECOND);
        board_suspend(board, 60 * DAY);
        board_run(board, 29500 * MILLISECOND);
        assert_near(missed, 0, 0.25);
        assert_total(board, METRIC_BUSY_SECONDS, GPU0, to_seconds(board->busy_ns) - missed, 0.25);
        assert_total(board, METRIC_BUSY_RATIO, GPU0, 0.2, 1e-3);
        assert_total(board, METRIC_ENERGY, GPU0, 60 * BOARD_WATTS, 1e-6);
        assert_total(board, METRIC_CPU_BUSY, LABELS("3"), 60 * BOARD_CPU_SHARE, 0.01);
        if (kind != BOARD_LIMA && kind != BOARD_PANTHOR && kind != BOARD_UTGARD)
            assert_total(board, METRIC_HWCNT_OBSERVED, GPU0, 59, 1);
        board_free(board);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(panfrost_for_400_days),
        cmocka_unit_test(kbase_for_400_days),
        cmocka_unit_test(a_stop_past_the_wrap_of_kbase_gives_no_figure),
        cmocka_unit_test(panthor_for_two_days),
        cmocka_unit_test(every_board_counts_on_after_a_suspend),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
