#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "collectors/trace/records.h"
#include "common/text.h"
#include "tests/unit/support/tracepoints.h"

#define EVENT "test/step"
#define POINTER UINT64_C(0xffff800012345678)

/* A collector that only listens. It finds this through the rig. */
struct bench {
    struct rig *rig;
    struct tracepoints *kernel;
    struct trace_event event;
    struct trace *trace;
    uint64_t numbers[8];
    int64_t times[8];
    unsigned count, drains;
    int64_t lost_ns;
    /* The first read of CPU 1's ring takes this long, and events fire meanwhile. */
    int64_t delay_ns;
    uint8_t scrubbed[256];
    size_t scrubbed_size;
};

static struct bench *bench_of(const struct environment *env)
{
    return ((struct rig *)env->kernel)->context;
}

static void fire(struct bench *bench, int cpu, unsigned number)
{
    tracepoints_fire(bench->kernel, cpu, 4242, EVENT, "number=%u at=%llu name=step", number,
                     (unsigned long long)POINTER);
}

static uint64_t small_token(void *tokens, uint64_t pointer)
{
    (void)tokens;
    return pointer == POINTER ? 7 : 8;
}

static ssize_t hook(struct rig *rig, struct kernel_call *call)
{
    struct bench *bench = rig->context;

    if (call->operation == KERNEL_READ_RING && bench->delay_ns && strstr(call->name, "cpu1")) {
        rig->now_ns += bench->delay_ns;
        fire(bench, 0, 1);
        rig->now_ns += bench->delay_ns;
        fire(bench, 1, 2);
        bench->delay_ns = 0;
    }
    ssize_t size = tracepoints_call(bench->kernel, call);
    if (call->operation == KERNEL_READ_RING && size > 0 && size <= 256) {
        bench->scrubbed_size = (size_t)size;
        call->source->scrub(call->source->scrub_context, &(struct scrubbing){small_token, NULL},
                            memcpy(bench->scrubbed, call->answer, (size_t)size), (size_t)size);
    }
    return size;
}

static void on_record(void *context, const struct trace_record *record)
{
    struct bench *bench = context;

    if (bench->count < COUNT_OF(bench->numbers)) {
        bench->numbers[bench->count] =
            trace_number(record->data, trace_format_field(&bench->event.format, "number"));
        bench->times[bench->count] = record->time_ns;
    }
    bench->count++;
}

static int open_listener(void *state, const struct environment *env, struct report *report)
{
    struct bench *bench = bench_of(env);
    int error = trace_event_find(env->kernel, EVENT, &bench->event);

    (void)state;
    if (error < 0)
        return trace_report_missing(report, error, EVENT);
    return trace_open(env->kernel, report, "test", &bench->event, 1, 65536, &bench->trace);
}

static int sample_listener(void *state, const struct environment *env, struct report *report)
{
    struct bench *bench = bench_of(env);
    struct trace_span span = {0};
    int error = trace_drain(bench->trace, report, on_record, bench, &span);

    (void)state;
    bench->drains++;
    bench->lost_ns += span.to_ns - span.complete_ns;
    return error;
}

static void close_listener(void *state, const struct environment *env)
{
    (void)state;
    trace_close(&bench_of(env)->trace);
}

static const struct collector listener = {.id = COLLECTOR_JOBS,
                                          .state_size = 1,
                                          .open = open_listener,
                                          .sample = sample_listener,
                                          .close = close_listener};

static int set_up(void **state)
{
    struct bench *bench = *state = calloc(1, sizeof(*bench));

    bench->rig = rig_new();
    bench->kernel = tracepoints_new(bench->rig);
    bench->rig->hook = hook;
    bench->rig->context = bench;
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

static struct bench *start(struct bench *bench)
{
    tracepoints_define(bench->kernel, EVENT, "u32 number; void * at; __data_loc char[] name");
    rig_start(bench->rig, &listener, NULL);
    return bench;
}

static void fire_steadily(struct bench *bench, unsigned count, int64_t period_ns)
{
    for (unsigned i = 0; i < count; i++) {
        rig_run(bench->rig, period_ns);
        fire(bench, 2, i);
    }
}

static void formats_give_fields_by_name(void **state)
{
    const char *text = "name: x\nID: 1231\nformat:\n"
                       "\tfield:struct dma_fence * fence;\toffset:0;\tsize:4;\tsigned:0;\n\n"
                       "\tfield:__data_loc char[] name;\toffset:4;\tsize:4;\tsigned:0;\n"
                       "\tfield:char comm[TASK_COMM_LEN];\toffset:8;\tsize:4;\tsigned:1;\n"
                       "\tfield:u64 late;\toffset:12;\tsize:8;\n\nprint fmt: \"field:%p\"\n";
    const uint8_t bytes[] = {1, 2, 0, 0, 12, 0, 3, 0, 'a', 'b', 0, 0, 'p', 'p', 0};
    struct trace_data data = {bytes, sizeof(bytes)};
    struct trace_format format;

    (void)state;
    assert_int_equal(trace_format_parse(text, &format), 0);
    assert_int_equal(format.id, 1231);
    assert_int_equal(trace_format_field(&format, "fence")->kind, FIELD_IS_POINTER);
    assert_int_equal(trace_number(data, trace_format_field(&format, "fence")), 0x201);
    assert_string_equal(trace_string(data, trace_format_field(&format, "name")), "pp");
    assert_string_equal(trace_string(data, trace_format_field(&format, "comm")), "ab");
    assert_int_equal(trace_number(data, trace_format_field(&format, "late")), 0);
    assert_null(trace_format_field(&format, "fenc"));
    data.size--;
    assert_string_equal(trace_string(data, trace_format_field(&format, "name")), "");
}

static void bad_formats_are_refused(void **state)
{
    static const char *const texts[] = {
        "",
        "ID: 5\n",
        "\tfield:int a;\toffset:0;\tsize:4;\n",
        "ID: 70000\n\tfield:int a;\toffset:0;\tsize:4;\n",
        "ID: 5\n\tfield:int a;\toffset:0;\tsize:",
        "ID: 5\n\tfield:int a",
        "ID: 5\n\tfield:];\toffset:0;\tsize:4;\n",
        "ID: 5\n\tfield:int a;\toffset:99999;\tsize:4;\n",
    };
    struct trace_format format;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_int_equal(trace_format_parse(texts[i], &format), -EBADMSG);
}

static void records_of_all_cpus_come_in_order(void **state)
{
    struct bench *bench = start(*state);
    static const int cpus[] = {3, 0, 3, 1, 2, 0};

    for (unsigned i = 0; i < COUNT_OF(cpus); i++) {
        rig_run(bench->rig, MILLISECOND);
        fire(bench, cpus[i], i);
    }
    rig_run(bench->rig, SECOND);
    assert_int_equal(bench->count, COUNT_OF(cpus));
    for (unsigned i = 0; i < COUNT_OF(cpus); i++)
        assert_int_equal(bench->numbers[i], i);
}

static void records_that_arrive_during_a_drain_wait_for_the_next(void **state)
{
    struct bench *bench = start(*state);

    bench->delay_ns = MICROSECOND;
    rig_run(bench->rig, SECOND);
    assert_int_equal(bench->delay_ns, 0);
    assert_int_equal(bench->count, 0);
    rig_run(bench->rig, SECOND);
    assert_int_equal(bench->count, 2);
    assert_int_equal(bench->numbers[0], 1);
}

static void linux_3_10_gets_monotonic_times_from_another_clock(void **state)
{
    struct bench *bench = *state;

    bench->kernel->root = "/sys/kernel/debug/tracing";
    bench->kernel->long_size = 4;
    bench->kernel->lacks_use_clockid = true;
    start(bench);
    for (unsigned i = 0; i < 3; i++) {
        bench->kernel->own_clock_ahead_ns = (int64_t[]){-77 * SECOND, -76 * SECOND, SECOND}[i];
        rig_run(bench->rig, 300 * MILLISECOND);
        int64_t fired_ns = bench->rig->now_ns;
        fire(bench, 1, i);
        rig_run(bench->rig, 1700 * MILLISECOND);
        assert_int_equal(bench->count, i + 1);
        assert_near((double)bench->times[i], (double)fired_ns, 10);
    }
}

static void an_overflow_is_noticed_though_nothing_follows(void **state)
{
    struct bench *bench = start(*state);

    fire_steadily(bench, 2000, 250 * MICROSECOND);
    rig_run(bench->rig, 500 * MILLISECOND);
    assert_true(rig_has_problem(bench->rig, COLLECTOR_JOBS, PROBLEM_LOST_RECORDS));
    assert_in_range(bench->count, 1000, 1100);
    assert_int_equal(bench->lost_ns, SECOND - bench->count * (250 * MICROSECOND));

    int64_t lost_ns = bench->lost_ns;
    bench->count = 0;
    fire_steadily(bench, 3, SECOND);
    rig_run(bench->rig, SECOND);
    assert_int_equal(bench->count, 3);
    assert_int_equal(bench->lost_ns, lost_ns);
    assert_false(rig_has_problem(bench->rig, COLLECTOR_JOBS, PROBLEM_LOST_RECORDS));
}

static void the_pace_follows_the_load(void **state)
{
    struct bench *bench = start(*state);

    fire_steadily(bench, 10000, 100 * MICROSECOND);
    bench->lost_ns = bench->count = 0;
    fire_steadily(bench, 20000, 100 * MICROSECOND);
    rig_run(bench->rig, 15 * SECOND);
    assert_int_equal(bench->lost_ns, 0);
    assert_in_range(bench->count, 20000, 20001);

    bench->drains = bench->kernel->counter_reads = 0;
    rig_run(bench->rig, 10 * SECOND);
    assert_int_equal(bench->drains, 10);
    assert_int_equal(bench->kernel->counter_reads, 0);
}

static void a_cpu_that_was_away_is_a_loss_and_is_heard_again(void **state)
{
    struct bench *bench = start(*state);

    rig_run(bench->rig, 100 * MILLISECOND);
    tracepoints_set_online(bench->kernel, 2, false);
    tracepoints_set_online(bench->kernel, 2, true);
    rig_run(bench->rig, SECOND);
    assert_int_equal(bench->lost_ns, SECOND);
    fire(bench, 2, 1);
    tracepoints_set_online(bench->kernel, 0, true);
    rig_run(bench->rig, SECOND);
    assert_int_equal(bench->count, 1);
    assert_int_equal(bench->lost_ns, SECOND);

    tracepoints_set_online(bench->kernel, 3, false);
    rig_run(bench->rig, 3 * SECOND);
    tracepoints_set_online(bench->kernel, 3, true);
    rig_run(bench->rig, SECOND);
    fire(bench, 3, 2);
    rig_run(bench->rig, SECOND);
    assert_int_equal(bench->count, 2);
}

static void hotplug_without_a_uevent(struct bench *bench, int64_t suspended_ns)
{
    rig_run(bench->rig, 100 * MILLISECOND);
    bench->kernel->uevents -= 2;
    tracepoints_set_online(bench->kernel, 2, false);
    tracepoints_set_online(bench->kernel, 2, true);
    bench->rig->suspended_ns += suspended_ns;
    rig_run(bench->rig, 2 * SECOND);
    fire(bench, 2, 1);
    rig_run(bench->rig, SECOND);
    assert_int_equal(bench->count, 1);
}

static void cpus_are_heard_again_after_a_suspend(void **state)
{
    hotplug_without_a_uevent(start(*state), 60 * SECOND);
}

static void old_kernels_may_unplug_cpus_by_themselves(void **state)
{
    ((struct bench *)*state)->kernel->lacks_use_clockid = true;
    hotplug_without_a_uevent(start(*state), 0);
}

static void a_smaller_ring_will_do(void **state)
{
    struct bench *bench = *state;

    bench->kernel->largest_ring = 16384;
    fire_steadily(start(bench), 3, SECOND);
    assert_int_equal(bench->count, 2);
}

static void failures_are_named(void **state)
{
    struct bench *bench = *state;

    rig_start(bench->rig, &listener, NULL);
    rig_run(bench->rig, SECOND);
    assert_true(rig_has_problem(bench->rig, COLLECTOR_JOBS, PROBLEM_NO_TRACEPOINTS));
    tracepoints_define(bench->kernel, EVENT, "u32 number");
    bench->kernel->open_error = -EACCES;
    rig_run(bench->rig, 70 * SECOND);
    assert_true(rig_has_problem(bench->rig, COLLECTOR_JOBS, PROBLEM_NO_PERMISSION));
}

static void captures_get_no_pointer_bystander_or_stale_byte(void **state)
{
    struct bench *bench = start(*state);
    struct record_layout layout = {&bench->event, 1, false};
    const struct trace_format *format = &bench->event.format;
    struct ring_record record;

    fire_steadily(bench, 1, MILLISECOND);
    rig_run(bench->rig, SECOND);
    assert_int_equal(records_parse(&layout, bench->scrubbed, bench->scrubbed_size, &record), 0);
    assert_int_equal(trace_number(record.sample.data, trace_format_field(format, "at")), 7);
    assert_string_equal(trace_string(record.sample.data, trace_format_field(format, "name")),
                        "step");
    assert_null(memmem(bench->scrubbed, bench->scrubbed_size, &(int){4242}, sizeof(int)));
    assert_null(memchr(record.sample.data.bytes, 0xee, record.sample.data.size));
    for (size_t size = 0; size < bench->scrubbed_size; size++)
        assert_int_equal(records_parse(&layout, bench->scrubbed, size, &record), -EBADMSG);
}

#define BENCH_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(formats_give_fields_by_name),
        cmocka_unit_test(bad_formats_are_refused),
        BENCH_TEST(records_of_all_cpus_come_in_order),
        BENCH_TEST(records_that_arrive_during_a_drain_wait_for_the_next),
        BENCH_TEST(linux_3_10_gets_monotonic_times_from_another_clock),
        BENCH_TEST(an_overflow_is_noticed_though_nothing_follows),
        BENCH_TEST(the_pace_follows_the_load),
        BENCH_TEST(a_cpu_that_was_away_is_a_loss_and_is_heard_again),
        BENCH_TEST(cpus_are_heard_again_after_a_suspend),
        BENCH_TEST(old_kernels_may_unplug_cpus_by_themselves),
        BENCH_TEST(a_smaller_ring_will_do),
        BENCH_TEST(failures_are_named),
        BENCH_TEST(captures_get_no_pointer_bystander_or_stale_byte),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
