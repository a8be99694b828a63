#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "collectors/hwcnt/hold.h"

enum {
    AUTOSUSPEND_MS = 50,
    HELD_READ_MS = 500,
    CYCLES_PER_MS = 500000,
};

struct load {
    unsigned period_ms, busy_ms, jobs;
};

static const struct load idle = {1000, 0, 0};
static const struct load sixty_hertz = {16, 5, 2};

/* A GPU with runtime power management, and a collector that follows the policy, in 1 ms steps. */
struct world {
    unsigned interval_ms;
    bool never_sleeps;

    struct hold hold;
    bool holding;
    unsigned now, awake_until, unaided_until, last_read;
    unsigned unread_asleep;
    struct hold_work unread_work;
};

struct outcome {
    unsigned sleep_lost_ms, held_ms, takes;
};

static void consult_policy(struct world *world, struct outcome *outcome)
{
    unsigned elapsed = world->now - world->last_read;

    if (elapsed < world->interval_ms && !(world->holding && elapsed == HELD_READ_MS))
        return;
    if (world->holding) {
        world->holding = !hold_should_release(&world->hold, elapsed / 1e3, world->unread_work);
    } else {
        world->holding = hold_should_take(&world->hold, elapsed / 1e3, world->unread_asleep / 1e3);
        outcome->takes += world->holding;
    }
    world->last_read = world->now;
    world->unread_asleep = 0;
    world->unread_work = (struct hold_work){0};
}

static struct outcome run(struct world *world, struct load load, unsigned seconds)
{
    struct outcome outcome = {0};

    for (unsigned ms = 0; ms < seconds * 1000; ms++) {
        bool busy = ms % load.period_ms < load.busy_ms;

        world->now++;
        if (busy || world->never_sleeps)
            world->unaided_until = world->now + AUTOSUSPEND_MS;
        if (busy || world->never_sleeps || world->holding)
            world->awake_until = world->now + AUTOSUSPEND_MS;
        world->unread_asleep += world->now > world->awake_until;
        world->unread_work.cycles += busy ? CYCLES_PER_MS : 0;
        world->unread_work.jobs += ms % load.period_ms == 0 ? load.jobs : 0;
        outcome.sleep_lost_ms +=
            world->now > world->unaided_until && world->now <= world->awake_until;
        outcome.held_ms += world->holding;
        consult_policy(world, &outcome);
    }
    return outcome;
}

static void a_gpu_that_sleeps_is_left_alone(void **state)
{
    const struct load loads[] = {idle, {1000, 10, 2}, {1000, 500, 40}, {100, 10, 2}};
    const unsigned intervals[] = {10, 100, 1000, 15000};

    (void)state;
    for (size_t i = 0; i < sizeof loads / sizeof *loads; i++)
        for (size_t j = 0; j < sizeof intervals / sizeof *intervals; j++)
            assert_int_equal(run(&(struct world){.interval_ms = intervals[j]}, loads[i], 60).takes,
                             0);
}

static void a_gpu_that_stays_awake_is_counted_nearly_always(void **state)
{
    const struct load loads[] = {sixty_hertz, {50, 15, 1}, {400, 390, 1}};

    (void)state;
    for (size_t i = 0; i < sizeof loads / sizeof *loads; i++) {
        struct outcome outcome = run(&(struct world){.interval_ms = 1000}, loads[i], 600);

        assert_in_range(outcome.held_ms, 585000, 600000);
        assert_in_range(outcome.takes, 9, 12);
    }
}

static void the_counters_go_soon_after_the_load_does(void **state)
{
    const struct load afterwards[] = {idle, {1000, 5, 2}, {1000, 300, 1}, {1000, 5, 200}};

    (void)state;
    for (size_t i = 0; i < sizeof afterwards / sizeof *afterwards; i++) {
        struct world world = {.interval_ms = 1000};

        run(&world, sixty_hertz, 10);
        assert_true(world.holding);
        assert_in_range(run(&world, afterwards[i], 60).sleep_lost_ms, 0, 2100);
        assert_false(world.holding);
    }
}

static void a_load_that_ends_as_we_take_them_is_no_standard(void **state)
{
    struct world world = {.interval_ms = 1000};

    (void)state;
    run(&world, sixty_hertz, 1);
    assert_true(world.holding);
    assert_in_range(run(&world, (struct load){1000, 5, 2}, 60).sleep_lost_ms, 0, 1100);
}

static void the_same_work_in_bursts_is_found_by_the_next_check(void **state)
{
    struct world world = {.interval_ms = 1000};

    (void)state;
    run(&world, sixty_hertz, 10);
    run(&world, (struct load){1000, 312, 125}, 60);
    assert_false(world.holding);
}

static void a_gpu_that_never_sleeps_is_not_taken_over_and_over(void **state)
{
    struct world world = {.interval_ms = 1000, .never_sleeps = true};

    (void)state;
    assert_in_range(run(&world, idle, 50).takes, 1, 2);
    assert_true(world.holding);

    world.never_sleeps = false;
    run(&world, sixty_hertz, 2);
    assert_in_range(run(&world, idle, 60).sleep_lost_ms, 0, 2100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gpu_that_sleeps_is_left_alone),
        cmocka_unit_test(a_gpu_that_stays_awake_is_counted_nearly_always),
        cmocka_unit_test(the_counters_go_soon_after_the_load_does),
        cmocka_unit_test(a_load_that_ends_as_we_take_them_is_no_standard),
        cmocka_unit_test(the_same_work_in_bursts_is_found_by_the_next_check),
        cmocka_unit_test(a_gpu_that_never_sleeps_is_not_taken_over_and_over),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
