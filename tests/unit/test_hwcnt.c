/* The collector on a pretended panfrost G52, for what the virtual board is too slow to show. */
#include "tests/unit/support/rig.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "collectors/hwcnt/selection.h"
#include "common/text.h"

#define G52 0x74020000
#define AUTOSUSPEND (50 * MILLISECOND)
#define GPU0 LABELS("0")
#define READS LABELS("0", "read")

extern const struct collector hwcnt_collector;

enum {
    WORDS = HWCNT_SHORT_BLOCK_WORDS,
    FRONTEND = 0,
    MEMORY = 2,
    CORE = 3,
    BLOCKS = 4,
    CYCLES_PER_BUSY_MS = 500000,
    BEATS_PER_BUSY_MS = 1000,
    BUS_BYTES = 16,
};

struct board {
    struct rig *rig;
    struct service_state service;
    uint64_t id;
    unsigned period_ms, busy_ms; /* the load: one job a period */
    int enable_error, dump_error;
    bool repeats_dump, saturates, lacks_runtime_pm;

    struct source *owner;
    int64_t now_ns, awake_until_ns, powered_ms;
    uint32_t counters[BLOCKS][WORDS], dump[BLOCKS][WORDS];
    unsigned enables, dumps;
};

static void catch_up(struct board *board)
{
    for (; board->now_ns < board->rig->now_ns; board->now_ns += MILLISECOND) {
        int64_t phase = board->now_ns / MILLISECOND % board->period_ms;
        bool busy = phase < board->busy_ms;

        if (busy || board->owner)
            board->awake_until_ns = board->now_ns + AUTOSUSPEND;
        board->powered_ms += board->now_ns < board->awake_until_ns;
        board->counters[FRONTEND][6] += busy ? CYCLES_PER_BUSY_MS : 0;
        board->counters[FRONTEND][8] += busy && phase == 0;
        board->counters[MEMORY][32] += busy ? BEATS_PER_BUSY_MS : 0;
    }
}

static ssize_t get_param(const struct board *board, uint64_t *argument)
{
    const uint64_t params[16] = {[0] = board->id >> 16, [2] = 1, [4] = 1, [8] = 0x07000000};

    argument[1] = params[argument[0] % 16];
    return 0;
}

static ssize_t dump(struct board *board, void *buffer)
{
    if (board->dump_error)
        return board->dump_error;
    board->counters[FRONTEND][0] = board->dumps; /* stands for the header's timestamp */
    if (!board->repeats_dump)
        memcpy(board->dump, board->counters, sizeof board->dump);
    memset(board->counters, 0, sizeof board->counters);
    for (unsigned block = 0; block < BLOCKS; block++)
        board->dump[block][2] = UINT32_MAX;
    board->dump[CORE][26] = board->saturates ? UINT32_MAX : 0;
    memcpy(buffer, board->dump, sizeof board->dump);
    board->dumps++;
    return 0;
}

static ssize_t enable(struct board *board, struct source *source)
{
    if (board->enable_error)
        return board->enable_error;
    memset(board->counters, 0, sizeof board->counters);
    board->owner = source;
    board->repeats_dump = false;
    board->dump_error = 0;
    board->enables++;
    return 0;
}

static ssize_t answer_ioctl(struct board *board, struct kernel_call *call)
{
    switch (call->ioctl->number) {
    case 0xc0106444:
        return get_param(board, call->ioctl->argument);
    case 0x40086446:
        return enable(board, call->source);
    case 0x40086447:
        return call->source == board->owner ? dump(board, call->ioctl->buffer) : -EINVAL;
    default:
        return -ENOTTY;
    }
}

static ssize_t hook(struct rig *rig, struct kernel_call *call)
{
    struct board *board = rig->context;
    const char *file = call->source ? text_basename(call->source->name) : "";
    char text[32];

    catch_up(board);
    if (call->operation == KERNEL_IOCTL)
        return answer_ioctl(board, call);
    if (call->operation == KERNEL_CLOSE && strcmp(file, "renderD128") == 0 &&
        call->source->fd != -1) {
        board->awake_until_ns = rig->now_ns + AUTOSUSPEND;
        if (call->source == board->owner)
            board->owner = NULL;
    }
    if (call->operation != KERNEL_READ || !text_after(file, "runtime_"))
        return RIG_NOT_HANDLED;
    if (strcmp(file, "runtime_active_time") == 0)
        (void)text_format(text, sizeof text, "%lld\n", (long long)board->powered_ms);
    else if (board->lacks_runtime_pm)
        (void)text_copy(text, sizeof text, "unsupported\n");
    else
        (void)text_copy(text, sizeof text,
                        rig->now_ns < board->awake_until_ns ? "active\n" : "suspended\n");
    return rig_answer(call, text, strlen(text));
}

static int set_up(void **state)
{
    struct board *board = *state = calloc(1, sizeof *board);
    struct rig *rig = rig_new();

    assert_non_null(board);
    *board = (struct board){.rig = rig, .id = G52, .period_ms = 20, .now_ns = rig->now_ns};
    rig->hook = hook;
    rig->context = board;
    rig->env.service = &board->service;
    rig_add_drm_gpu(rig, "panfrost");
    rig_write(rig, RIG_GPU_PATH "/power/runtime_status", "-");
    rig_write(rig, RIG_GPU_PATH "/power/runtime_active_time", "-");
    return 0;
}

static int tear_down(void **state)
{
    struct board *board = *state;

    rig_free(board->rig);
    free(board);
    return 0;
}

static void run(struct board *board, unsigned busy_ms, unsigned period_ms, unsigned seconds)
{
    board->busy_ms = busy_ms;
    board->period_ms = period_ms;
    if (!board->rig->monitor)
        rig_start(board->rig, &hwcnt_collector, NULL);
    rig_run(board->rig, seconds * SECOND);
    catch_up(board);
}

static bool has_problem(const struct board *board, enum problem problem)
{
    return rig_has_problem(board->rig, COLLECTOR_HWCNT, problem);
}

/* Under a load of one quarter, every second that was observed must hold the same counts. */
static void assert_counting_truly(const struct board *board)
{
    const double bandwidth = 250.0 * BEATS_PER_BUSY_MS * BUS_BYTES;

    assert_near(rig_value(board->rig, METRIC_BUS_RATE, READS), bandwidth, 1);
    assert_near(rig_value(board->rig, METRIC_BUS_BYTES, READS),
                bandwidth * rig_value(board->rig, METRIC_HWCNT_OBSERVED, GPU0), 1);
}

static void a_busy_gpu_is_read_twice_a_second_and_rechecked(void **state)
{
    struct board *board = *state;

    run(board, 5, 20, 200);
    assert_counting_truly(board);
    assert_near(rig_value(board->rig, METRIC_HWCNT_OBSERVED, GPU0), 196, 1);
    assert_in_range(board->dumps, 390, 400);
    assert_in_range(board->enables, 4, 6);
}

static void a_long_interval_still_reads_often_and_rechecks_briefly(void **state)
{
    struct board *board = *state;

    board->rig->settings.sampling_interval = 8 * SECOND;
    run(board, 5, 20, 200);
    assert_true(board->dumps >= 370);
    assert_near(rig_value(board->rig, METRIC_HWCNT_OBSERVED, GPU0), 200 - 8 - 3, 1);
    assert_counting_truly(board);
}

static void an_idle_gpu_sleeps_and_has_no_bandwidth(void **state)
{
    struct board *board = *state;

    run(board, 0, 20, 60);
    assert_in_range(board->powered_ms, 0, 50);
    assert_true(rig_value(board->rig, METRIC_BUS_RATE, READS) == 0);
    assert_false(rig_has(board->rig, METRIC_OVERDRAW, GPU0));
    assert_int_equal(board->rig->next_pass_ns - board->rig->now_ns, SECOND);
}

static void series_stay_from_load_to_sleep(void **state)
{
    struct board *board = *state;

    run(board, 5, 20, 10);
    for (unsigned second = 0; second < 40; second++) {
        run(board, 0, 20, 1);
        assert_true(rig_has(board->rig, METRIC_BUS_BYTES, READS));
    }
    assert_null(board->owner);
    assert_true(rig_value(board->rig, METRIC_BUS_RATE, READS) == 0);
}

static void unseen_work_withholds_the_series(void **state)
{
    struct board *board = *state;

    run(board, 5, 20, 10);
    double bytes = rig_value(board->rig, METRIC_BUS_BYTES, READS);
    run(board, 5, 3000, 20);
    assert_false(rig_has(board->rig, METRIC_BUS_BYTES, READS));
    assert_false(rig_has(board->rig, METRIC_BUS_RATE, READS));
    assert_true(rig_has(board->rig, METRIC_HWCNT_OBSERVED, GPU0));

    run(board, 0, 20, 20);
    assert_true(rig_value(board->rig, METRIC_BUS_BYTES, READS) >= bytes);
}

static void without_runtime_pm_an_idle_gpu_is_seldom_held(void **state)
{
    struct board *board = *state;

    board->lacks_runtime_pm = true;
    run(board, 0, 20, 300);
    assert_in_range(board->powered_ms, 0, 15000);
    run(board, 5, 20, 50);
    assert_near(rig_value(board->rig, METRIC_BUS_RATE, READS), 4e6, 1);
}

static void panic_on_warn_keeps_auto_away(void **state)
{
    struct board *board = *state;

    rig_write(board->rig, "/proc/sys/kernel/panic_on_warn", "1\n");
    run(board, 5, 20, 30);
    assert_int_equal(board->enables, 0);
    assert_true(has_problem(board, PROBLEM_PANIC_ON_WARN));
}

static void a_shut_gate_costs_no_wake_up(void **state)
{
    struct board *board = *state;

    rig_write(board->rig, "/sys/module/panfrost/parameters/unstable_ioctls", "N\n");
    run(board, 0, 20, 100);
    assert_true(has_problem(board, PROBLEM_GATE_OFF));
    assert_in_range(board->powered_ms, 0, 50);
}

static void nor_does_one_that_an_ordinary_user_may_not_read(void **state)
{
    struct board *board = *state;

    rig_write(board->rig, "/sys/module/panfrost/parameters/unstable_ioctls", "N\n");
    rig_fail(board->rig, "/sys/module/panfrost/parameters/unstable_ioctls", -EACCES);
    rig_write(board->rig, "/proc/sys/kernel/tainted", "4096\n");
    board->enable_error = -ENOSYS;
    run(board, 0, 20, 100);
    assert_true(has_problem(board, PROBLEM_GATE_OFF));
    assert_in_range(board->powered_ms, 0, 50);

    rig_write(board->rig, "/proc/sys/kernel/tainted", "4160\n");
    board->enable_error = 0;
    run(board, 5, 20, 40);
    assert_counting_truly(board);
}

static void a_refusal_stays_named_until_it_ends(void **state)
{
    struct board *board = *state;

    board->enable_error = -EBUSY;
    for (unsigned second = 0; second < 20; second++) {
        run(board, 5, 20, 1);
        assert_true(has_problem(board, PROBLEM_IN_USE));
    }
    board->enable_error = 0;
    run(board, 5, 20, 70);
    assert_false(has_problem(board, PROBLEM_IN_USE));
    assert_counting_truly(board);
}

static void a_loan_frees_the_counters_at_once(void **state)
{
    struct board *board = *state;

    run(board, 5, 20, 5);
    atomic_store(&board->service.counters_lent, true);
    rig_run(board->rig, SECOND / 2);
    assert_null(board->owner);
    run(board, 5, 20, 30);
    assert_null(board->owner);
    assert_true(has_problem(board, PROBLEM_LENT));

    atomic_store(&board->service.counters_lent, false);
    run(board, 5, 20, 3);
    assert_false(has_problem(board, PROBLEM_LENT));
    assert_counting_truly(board);
}

static void assert_reset_is_survived(struct board *board)
{
    unsigned enables = board->enables;

    run(board, 5, 20, 1);
    assert_true(has_problem(board, PROBLEM_COUNTERS_RESET));
    run(board, 5, 20, 20);
    assert_true(board->enables > enables);
    assert_counting_truly(board);
}

static void every_sign_of_a_reset_starts_a_new_session(void **state)
{
    struct board *board = *state;

    board->rig->settings.hwcnt_hold = HOLD_ALWAYS;
    run(board, 5, 20, 5);
    board->dump_error = -ETIMEDOUT;
    assert_reset_is_survived(board);
    board->dump_error = -EAGAIN;
    assert_reset_is_survived(board);
    board->repeats_dump = true;
    assert_reset_is_survived(board);
    board->rig->suspended_ns += 3600 * SECOND;
    assert_reset_is_survived(board);
}

static void an_unbound_driver_is_not_touched_again(void **state)
{
    struct board *board = *state;

    run(board, 5, 20, 5);
    unsigned dumps = board->dumps;
    rig_remove(board->rig, RIG_GPU_PATH);
    run(board, 5, 20, 5);
    assert_int_equal(board->dumps, dumps);
    assert_non_null(board->owner);
    assert_false(rig_has(board->rig, METRIC_BUS_BYTES, READS));
}

static void overflow_costs_only_its_sample(void **state)
{
    struct board *board = *state;

    board->rig->settings.hwcnt_hold = HOLD_ALWAYS;
    run(board, 5, 20, 5);
    board->saturates = true;
    run(board, 5, 20, 2);
    board->saturates = false;
    run(board, 5, 20, 3);
    assert_true(has_problem(board, PROBLEM_SATURATED));
    assert_near(rig_value(board->rig, METRIC_HWCNT_OBSERVED, GPU0), 8, 1e-6);

    board->rig->now_ns += 60 * SECOND; /* stopped for so long that these counters wrap */
    run(board, 5, 20, 20);
    assert_false(has_problem(board, PROBLEM_SATURATED));
    assert_counting_truly(board);
}

static void an_unknown_id_is_named(void **state)
{
    struct board *board = *state;

    board->id = 0x70080000;
    run(board, 5, 20, 3);
    assert_true(has_problem(board, PROBLEM_UNKNOWN_GPU));
    assert_true(rig_has(board->rig, METRIC_GPU_INFO, GPU0));
    assert_int_equal(board->enables, 0);
}

static void a_misspelt_raw_counter_spares_the_others(void **state)
{
    struct board *board = *state;
    struct settings *settings = &board->rig->settings;

    (void)text_copy(settings->hwcnt_raw, sizeof settings->hwcnt_raw, "js0_jobs, GPU_ACTVE");
    settings->hwcnt_hold = HOLD_ALWAYS;
    run(board, 5, 20, 2);
    assert_true(has_problem(board, PROBLEM_UNKNOWN_COUNTER));
    assert_true(rig_value(board->rig, METRIC_HWCNT_RAW, LABELS("0", "frontend", "JS0_JOBS")) ==
                100);
}

static void names_select_each_counter_once(void **state)
{
    const struct gpu_model *model = gpu_model_find(G52);
    struct hwcnt_selection selection;

    (void)state;
    hwcnt_select(&selection, model, " JS0_JOBS,,frag_queue_jobs\tgpu_actve,nonsense,");
    assert_int_equal(selection.count, 1);
    assert_string_equal(gpu_model_counter(model, selection.counters[0]).name, "JS0_JOBS");
    assert_int_equal(selection.unknown_count, 2);
    assert_string_equal(selection.nearest, "GPU_ACTIVE");

    hwcnt_select(&selection, model, "GPU_ACTIVE,All");
    assert_int_equal(selection.count, gpu_model_counter_count(model));
}

#define ON_BOARD(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOARD(a_busy_gpu_is_read_twice_a_second_and_rechecked),
        ON_BOARD(a_long_interval_still_reads_often_and_rechecks_briefly),
        ON_BOARD(an_idle_gpu_sleeps_and_has_no_bandwidth),
        ON_BOARD(series_stay_from_load_to_sleep),
        ON_BOARD(unseen_work_withholds_the_series),
        ON_BOARD(without_runtime_pm_an_idle_gpu_is_seldom_held),
        ON_BOARD(panic_on_warn_keeps_auto_away),
        ON_BOARD(a_shut_gate_costs_no_wake_up),
        ON_BOARD(nor_does_one_that_an_ordinary_user_may_not_read),
        ON_BOARD(a_refusal_stays_named_until_it_ends),
        ON_BOARD(a_loan_frees_the_counters_at_once),
        ON_BOARD(every_sign_of_a_reset_starts_a_new_session),
        ON_BOARD(an_unbound_driver_is_not_touched_again),
        ON_BOARD(overflow_costs_only_its_sample),
        ON_BOARD(an_unknown_id_is_named),
        ON_BOARD(a_misspelt_raw_counter_spares_the_others),
        cmocka_unit_test(names_select_each_counter_once),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
