/* Identity and counters on kbase, from recordings that each test spoils in one way. */
#include "tests/unit/support/fake_kbase.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "collectors/hwcnt/kbase_lists.h"
#include "collectors/kbase/properties.h"
#include "common/bytes.h"
#include "common/text.h"

#define T628 "t628-m17-vinstr-manual"
#define G31 "g31-b43-vinstr-manual"
#define G52 "g52-b50-kinstr-manual"
#define G610 "g610-b50-kinstr-manual"
#define GPU0 LABELS("0")
/* Word 6 of the front end in each recording's first sample. */
#define CYCLES 16777222.0

extern const struct collector hwcnt_collector;

/* The first sample of the G52's: its times, its clocks, one block of each type, and the end. */
enum {
    ITEM_SIZE = 48,
    FLAGS_AT = 40,
    TILER_ITEM_AT = 3 * ITEM_SIZE,
    CORE_ITEM_AT = 5 * ITEM_SIZE,
    END_ITEM_AT = 6 * ITEM_SIZE,
    TYPE_AT = 8,
    STATE_AT = 12,
    OFFSET_AT = 16,
    /* In the list of what is offered. */
    OFFERED_FRONTEND_AT = 3 * 32,
    OFFERED_CORE_AT = 6 * 32,
};

static struct fake_kbase *board(const char *recording)
{
    return fake_kbase_new(OWN_KBASE_RECORDINGS, recording, "gpu");
}

static uint8_t *answer_to(struct fake_kbase *kbase, uint32_t number)
{
    return kbase_recording_find(kbase->recording, number, false)->out.bytes;
}

static struct recorded_bytes list_from(struct fake_kbase *kbase, uint32_t number)
{
    return kbase_recording_find(kbase->recording, number, true)->pointed_out;
}

static uint8_t *first_sample(struct fake_kbase *kbase)
{
    return kbase->recording->samples[0].contents.bytes;
}

static void run(struct fake_kbase *kbase, int seconds)
{
    if (!kbase->rig->monitor)
        rig_start(kbase->rig, &hwcnt_collector, NULL);
    rig_run(kbase->rig, seconds * SECOND);
}

static void assert_stops_for(struct fake_kbase *kbase, enum problem problem)
{
    run(kbase, 1);
    assert_true(rig_has_problem(kbase->rig, COLLECTOR_HWCNT, problem));
    assert_false(rig_has(kbase->rig, METRIC_ACTIVE_CYCLES, GPU0));
    assert_true(rig_has(kbase->rig, METRIC_GPU_INFO, GPU0));
    fake_kbase_free(kbase);
}

static void a_node_that_may_not_be_opened_leaves_sysfs(void **state)
{
    struct fake_kbase *kbase = board(G610);

    (void)state;
    rig_fail(kbase->rig, "/dev/mali0", -EACCES);
    fake_kbase_write(kbase, "gpuinfo", "Mali-G610 4 cores r0p0 0x0A080607\n");
    fake_kbase_write(kbase, "driver/module/version", "g25p0-00eac0 (UK version 1.31)\n");
    run(kbase, 1);
    assert_true(rig_has(kbase->rig, METRIC_GPU_INFO,
                        LABELS("0", "Mali-G610", "Valhall", "kbase", "g25p0-00eac0")));
    assert_true(rig_has_problem(kbase->rig, COLLECTOR_HWCNT, PROBLEM_NO_PERMISSION));

    rig_write(kbase->rig, "/dev/mali0", "open");
    run(kbase, 20);
    assert_true(rig_value(kbase->rig, METRIC_ACTIVE_CYCLES, GPU0) > 0);
    fake_kbase_free(kbase);
}

static void a_refused_version_is_no_lack_of_permission(void **state)
{
    struct fake_kbase *kbase = board(G610);

    (void)state;
    fake_kbase_write(kbase, "gpuinfo", "Mali-G610 4 cores r0p0 0xA867\n");
    kbase->failing_number = KBASE_VERSION_CHECK_CSF;
    kbase->failure = -EPERM;
    assert_stops_for(kbase, PROBLEM_UNSUPPORTED);

    kbase = board(G52);
    fake_kbase_write(kbase, "gpuinfo", "Mali-G52 1 cores r1p0 0x7402\n");
    put_le(answer_to(kbase, KBASE_VERSION_CHECK_JM), 2, 12);
    assert_stops_for(kbase, PROBLEM_UNSUPPORTED);
}

static void a_release_before_r7_is_named_and_left_asleep(void **state)
{
    struct fake_kbase *kbase = board(T628);

    (void)state;
    put_le(answer_to(kbase, KBASE_UK_VERSION_CHECK) + 8, 4, 8);
    run(kbase, 300);
    assert_true(rig_has(kbase->rig, METRIC_GPU_INFO, LABELS("0", "Mali-T620", "Midgard", "kbase")));
    assert_int_equal(kbase->opens, 1);
    assert_stops_for(kbase, PROBLEM_DRIVER_TOO_OLD);
}

static void a_legacy_call_can_fail_in_its_header_alone(void **state)
{
    struct fake_kbase *kbase = board(T628);

    (void)state;
    put_le(answer_to(kbase, KBASE_UK_READER_SETUP), 4, 3);
    assert_stops_for(kbase, PROBLEM_READ_FAILED);
}

static void set_id(struct fake_kbase *kbase, uint64_t id)
{
    struct recorded_bytes blob = list_from(kbase, KBASE_GET_GPUPROPS);
    const uint8_t key[] = {55 << 2 | 3, 0, 0, 0};
    uint8_t *found = memmem(blob.bytes, blob.size, key, sizeof(key));

    assert_non_null(found);
    put_le(found + sizeof(key), 8, id);
}

static void ids_may_be_long_or_unknown(void **state)
{
    struct fake_kbase *kbase = board(G610);

    (void)state;
    set_id(kbase, UINT64_C(0x0e080001f0000000));
    run(kbase, 1);
    assert_true(rig_has(kbase->rig, METRIC_GPU_INFO, LABELS("0", "Mali G1-Premium")));
    fake_kbase_free(kbase);

    kbase = board(G610);
    set_id(kbase, UINT64_C(0x11000001f0000000));
    run(kbase, 1);
    assert_true(rig_has(kbase->rig, METRIC_GPU_INFO, LABELS("0", "Mali (id 0x11000001f0000000)")));
    assert_stops_for(kbase, PROBLEM_UNKNOWN_GPU);
}

static bool is_held_while_asleep(struct fake_kbase *kbase)
{
    struct service_state service = {.counters_lent = true};

    kbase->rig->env.service = &service;
    kbase->asleep = true;
    run(kbase, 10);
    bool held = kbase->reader != NULL;
    assert_false(rig_has(kbase->rig, METRIC_COLLECTOR_PROBLEM, LABELS("hwcnt")));
    assert_int_equal(kbase->opens, 2);
    fake_kbase_free(kbase);
    return held;
}

static struct fake_kbase *job_manager(unsigned minor, const char *release)
{
    struct fake_kbase *kbase = board(G31);

    put_le(answer_to(kbase, KBASE_VERSION_CHECK_JM) + 2, 2, minor);
    memcpy(list_from(kbase, KBASE_GET_DDK_VERSION).bytes + 2, release, strlen(release));
    return kbase;
}

static void only_readers_that_let_the_gpu_sleep_are_held_throughout(void **state)
{
    (void)state;
    assert_false(is_held_while_asleep(board(T628)));
    assert_false(is_held_while_asleep(job_manager(11, "r14")));
    assert_false(is_held_while_asleep(job_manager(13, "r27")));
    assert_true(is_held_while_asleep(job_manager(13, "r16")));
    assert_true(is_held_while_asleep(board(G31)));
    assert_true(is_held_while_asleep(board(G610)));
}

static void only_32_bit_counters_are_read_twice_a_second(void **state)
{
    struct fake_kbase *kbase = job_manager(31, "r33");

    (void)state;
    run(kbase, 4);
    assert_int_equal(kbase->tried_other_reader, 0);
    assert_near(rig_value(kbase->rig, METRIC_ACTIVE_CYCLES, GPU0), 8 * CYCLES, 0);
    fake_kbase_free(kbase);

    kbase = board(G52);
    run(kbase, 4);
    assert_near(rig_value(kbase->rig, METRIC_ACTIVE_CYCLES, GPU0), 4 * CYCLES, 0);
    fake_kbase_free(kbase);
}

static void a_full_counter_costs_its_sample(void **state)
{
    struct fake_kbase *kbase = board("t628-m17-vinstr-shared");

    (void)state;
    kbase->sample = 4;
    run(kbase, 1);
    double cycles = rig_value(kbase->rig, METRIC_ACTIVE_CYCLES, GPU0);
    kbase->sample = 3;
    run(kbase, 1);
    assert_true(rig_has_problem(kbase->rig, COLLECTOR_HWCNT, PROBLEM_SATURATED));
    assert_true(cycles > 0);
    assert_near(rig_value(kbase->rig, METRIC_ACTIVE_CYCLES, GPU0), cycles, 0);
    fake_kbase_free(kbase);
}

static void an_empty_dump_is_no_idle_gpu(void **state)
{
    struct fake_kbase *kbase = board("t628-m17-vinstr-shared");

    (void)state;
    run(kbase, 1);
    assert_false(rig_has(kbase->rig, METRIC_ACTIVE_CYCLES, GPU0));
    assert_false(rig_has(kbase->rig, METRIC_COLLECTOR_PROBLEM, LABELS("hwcnt")));
    assert_stops_for(kbase, PROBLEM_BAD_DATA);
}

static void a_bad_flat_sample_is_refused(void **state)
{
    struct fake_kbase *kbase = board(T628);

    (void)state;
    put_le(answer_to(kbase, KBASE_GET_BUFFER_SIZE), 4, 2048);
    assert_stops_for(kbase, PROBLEM_BAD_DATA);

    kbase = board(T628);
    put_le(answer_to(kbase, KBASE_GET_BUFFER) + 12, 4, 16);
    run(kbase, 0);
    rig_run(kbase->rig, SECOND / 2);
    assert_int_equal(kbase->samples_taken, 1);
    assert_null(kbase->reader);
    fake_kbase_free(kbase);
}

static void a_bad_listed_sample_is_refused(void **state)
{
    static const struct {
        size_t at;
        uint32_t word;
        enum problem problem;
    } spoilings[] = {
        {FLAGS_AT, UINT32_C(1) << 30, PROBLEM_READ_FAILED},
        {0, 0x2fff, PROBLEM_BAD_DATA},                  /* nothing describes the sample */
        {CORE_ITEM_AT, 0, PROBLEM_BAD_DATA},            /* it ends early */
        {CORE_ITEM_AT + TYPE_AT, 1, PROBLEM_BAD_DATA},  /* a second tiler */
        {TILER_ITEM_AT + TYPE_AT, 9, PROBLEM_BAD_DATA}, /* none */
        {CORE_ITEM_AT + OFFSET_AT, 0xfffffff8, PROBLEM_BAD_DATA},
        {CORE_ITEM_AT + OFFSET_AT, 32 * 2384 - 504, PROBLEM_BAD_DATA},
        {CORE_ITEM_AT + OFFSET_AT, 1876, PROBLEM_BAD_DATA},
    };
    struct fake_kbase *kbase;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(spoilings); i++) {
        kbase = board(G52);
        put_le(first_sample(kbase) + spoilings[i].at, 4, spoilings[i].word);
        assert_stops_for(kbase, spoilings[i].problem);
    }
    kbase = board(G52);
    put_le(answer_to(kbase, KBASE_GET_SAMPLE) + 8, 8, UINT64_C(1) << 32);
    assert_stops_for(kbase, PROBLEM_BAD_DATA);
}

static void another_set_of_counters_is_not_decoded(void **state)
{
    struct fake_kbase *kbase = board(G52);

    (void)state;
    for (size_t at = OFFERED_FRONTEND_AT; at <= OFFERED_CORE_AT; at += 32)
        list_from(kbase, KBASE_ENUM_INFO).bytes[at + TYPE_AT + 1] = 1;
    assert_stops_for(kbase, PROBLEM_UNSUPPORTED);
}

static void blocks_that_are_off_or_unknown_add_nothing(void **state)
{
    struct fake_kbase *kbase = board(G52);
    uint8_t *sample = first_sample(kbase);

    (void)state;
    put_le(sample + FLAGS_AT, 4, 1);
    put_le(sample + CORE_ITEM_AT + STATE_AT, 4, 2);
    memcpy(sample + ITEM_SIZE, sample + TILER_ITEM_AT, ITEM_SIZE);
    sample[ITEM_SIZE + TYPE_AT] = 4;
    run(kbase, 1);
    assert_near(rig_value(kbase->rig, METRIC_ACTIVE_CYCLES, GPU0), CYCLES, 0);
    assert_near(rig_value(kbase->rig, METRIC_UNIT_CYCLES, LABELS("0", "tiler")), 0x1010004, 0);
    assert_near(rig_value(kbase->rig, METRIC_UNIT_CYCLES, LABELS("0", "shader")), 0, 0);
    fake_kbase_free(kbase);
}

static void flat_blocks_may_have_128_words(void **state)
{
    struct fake_kbase *kbase = board(G31);
    struct recorded_bytes *dump = &kbase->recording->samples[0].contents;
    uint8_t *longer = calloc(2, dump->size);

    (void)state;
    for (size_t at = 0; at < dump->size; at += 256)
        memcpy(longer + 2 * at, dump->bytes + at, 256);
    free(dump->bytes);
    *dump = (struct recorded_bytes){longer, 2 * dump->size};
    put_le(answer_to(kbase, KBASE_GET_BUFFER_SIZE), 4, dump->size);
    kbase->recording->mapping_sizes[4] *= 2;
    run(kbase, 1);
    assert_near(rig_value(kbase->rig, METRIC_UNIT_CYCLES, LABELS("0", "tiler")), 2 * 0x1010004, 0);
    fake_kbase_free(kbase);
}

static void listed_blocks_may_have_128_words(void **state)
{
    struct fake_kbase *kbase = board(G52);
    struct recorded_bytes list = list_from(kbase, KBASE_ENUM_INFO);
    struct kbase_offer offer;
    struct kbase_sample sample;

    (void)state;
    put_le(list.bytes + OFFERED_CORE_AT + 14, 2, 128);
    assert_int_equal(kbase_parse_offer(list.bytes, list.size, 32, &offer), 0);
    const uint8_t *items = first_sample(kbase);
    size_t size = END_ITEM_AT + ITEM_SIZE, end = 1872 + 128 * sizeof(uint64_t);
    assert_int_equal(kbase_parse_sample(items, size, ITEM_SIZE, &offer, end, &sample), 0);
    assert_int_equal(sample.to, end);
    assert_int_equal(kbase_parse_sample(items, size, ITEM_SIZE, &offer, end - 1, &sample),
                     -EBADMSG);
    assert_int_equal(kbase_parse_sample(items, size - 1, ITEM_SIZE, &offer, end, &sample),
                     -EBADMSG);
    assert_int_equal(kbase_parse_sample(items, size, 0, &offer, end, &sample), -EBADMSG);
    fake_kbase_free(kbase);
}

static void counters_past_the_64th_are_served(void **state)
{
    const uint64_t g720 = 0xc8700000, value = UINT64_C(1) << 33;
    const struct gpu_model *model = gpu_model_find(g720);
    struct fake_kbase *kbase = board(G52);
    struct recorded_bytes *sample = &kbase->recording->samples[0].contents;
    struct hwcnt_counter counter = gpu_model_counter(model, 0);

    (void)state;
    for (size_t i = 0; i < gpu_model_counter_count(model); i++)
        if (gpu_model_counter(model, i).block == HWCNT_CORE)
            counter = gpu_model_counter(model, i);
    assert_true(counter.index >= HWCNT_SHORT_BLOCK_WORDS);
    set_id(kbase, g720);
    put_le(list_from(kbase, KBASE_ENUM_INFO).bytes + OFFERED_CORE_AT + 14, 2, 128);
    uint8_t *longer = memcpy(calloc(1, sample->size + 512), sample->bytes, sample->size);
    free(sample->bytes);
    *sample = (struct recorded_bytes){longer, sample->size + 512};
    put_le(longer + 1872 + counter.index * sizeof(value), 8, value);
    (void)text_copy(kbase->rig->settings.hwcnt_raw, sizeof(kbase->rig->settings.hwcnt_raw),
                    counter.name);
    run(kbase, 1);
    assert_near(rig_value(kbase->rig, METRIC_HWCNT_RAW, LABELS("0", "core", counter.name)),
                (double)value * counter.scale, 0);
    fake_kbase_free(kbase);
}

static void a_driver_that_stops_answering_is_tried_again(void **state)
{
    static const struct {
        const char *recording;
        uint32_t number;
        int error;
    } faults[] = {
        {T628, KBASE_DUMP, -EPERM},        {T628, KBASE_GET_BUFFER, -EAGAIN},
        {G31, KBASE_PUT_BUFFER, -EINVAL},  {G610, KBASE_COMMAND, -EIO},
        {G610, KBASE_GET_SAMPLE, -EINVAL},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        struct fake_kbase *kbase = board(faults[i].recording);

        run(kbase, 2);
        double cycles = rig_value(kbase->rig, METRIC_ACTIVE_CYCLES, GPU0);
        kbase->failing_number = faults[i].number;
        kbase->failure = faults[i].error;
        run(kbase, 1);
        assert_true(rig_has_problem(kbase->rig, COLLECTOR_HWCNT, PROBLEM_READ_FAILED));
        assert_near(rig_value(kbase->rig, METRIC_COLLECTOR_UP, LABELS("hwcnt")), 0, 0);
        assert_false(rig_has(kbase->rig, METRIC_ACTIVE_CYCLES, GPU0));
        kbase->failing_number = 0;
        run(kbase, 10);
        assert_true(rig_value(kbase->rig, METRIC_ACTIVE_CYCLES, GPU0) > cycles);
        assert_near(rig_value(kbase->rig, METRIC_COLLECTOR_UP, LABELS("hwcnt")), 1, 0);
        fake_kbase_free(kbase);
    }
}

static void cut_properties_are_refused_or_whole(void **state)
{
    struct fake_kbase *kbase = board(G610);
    struct recorded_bytes blob = list_from(kbase, KBASE_GET_GPUPROPS);
    struct kbase_properties properties;

    (void)state;
    for (size_t size = 1; size < blob.size; size++) {
        uint8_t *cut = memcpy(malloc(size), blob.bytes, size);

        if (kbase_parse_properties(cut, size, &properties) != -EBADMSG)
            assert_true(properties.id == 0xa8670005 && properties.shader_present == 0x50005);
        free(cut);
    }
    assert_int_equal(kbase_parse_properties(blob.bytes, blob.size - 1, &properties), -EBADMSG);
    fake_kbase_free(kbase);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_node_that_may_not_be_opened_leaves_sysfs),
        cmocka_unit_test(a_refused_version_is_no_lack_of_permission),
        cmocka_unit_test(a_release_before_r7_is_named_and_left_asleep),
        cmocka_unit_test(a_legacy_call_can_fail_in_its_header_alone),
        cmocka_unit_test(ids_may_be_long_or_unknown),
        cmocka_unit_test(only_readers_that_let_the_gpu_sleep_are_held_throughout),
        cmocka_unit_test(only_32_bit_counters_are_read_twice_a_second),
        cmocka_unit_test(a_full_counter_costs_its_sample),
        cmocka_unit_test(an_empty_dump_is_no_idle_gpu),
        cmocka_unit_test(a_bad_flat_sample_is_refused),
        cmocka_unit_test(a_bad_listed_sample_is_refused),
        cmocka_unit_test(another_set_of_counters_is_not_decoded),
        cmocka_unit_test(blocks_that_are_off_or_unknown_add_nothing),
        cmocka_unit_test(flat_blocks_may_have_128_words),
        cmocka_unit_test(listed_blocks_may_have_128_words),
        cmocka_unit_test(counters_past_the_64th_are_served),
        cmocka_unit_test(a_driver_that_stops_answering_is_tried_again),
        cmocka_unit_test(cut_properties_are_refused_or_whole),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
