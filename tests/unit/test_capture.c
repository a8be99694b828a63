/* The recorder in front of a scripted kernel, and the replay of what it wrote. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include <cmocka.h>

#include "collectors/kernel/capture.h"
#include "collectors/kernel/capture_format.h"
#include "common/clock.h"
#include "common/text.h"

#define MOST_BYTES 8192

/* It gives the same answer to every call until the test changes it. */
struct bench {
    struct kernel script;
    int64_t now_ns;
    const void *answer;
    ssize_t size; /* or a negative errno */

    char path[32];
    struct settings settings;
    struct recorder *recorder;
    struct kernel *kernel; /* the recorder's, and then the replay */
    uint8_t file[MOST_BYTES];
    size_t file_size;
};

static ssize_t script_call(struct kernel *kernel, struct kernel_call *call)
{
    const struct bench *bench = (const struct bench *)kernel;
    const struct ioctl_request *request = call->ioctl;

    if (bench->size < 0)
        return bench->size;
    if (request && request->buffer) {
        uint64_t address = (uintptr_t)request->buffer;

        memcpy((char *)request->argument + request->pointer_offset, &address, sizeof(address));
    }
    if (request)
        memcpy(request->buffer ? request->buffer : request->argument, bench->answer,
               (size_t)bench->size);
    call->view = bench->answer;
    if (!call->answer)
        return 0;
    memcpy(call->answer, bench->answer, (size_t)bench->size);
    return bench->size;
}

static int64_t script_now(struct kernel *kernel)
{
    return ++((struct bench *)kernel)->now_ns;
}

static void script_free(struct kernel *kernel)
{
    (void)kernel;
}

static void begin_pass(struct bench *bench)
{
    bench->now_ns += SECOND;
    bench->kernel->begin_pass(bench->kernel, &(struct pass){.time_ns = bench->now_ns});
}

static int start_recording(void **state)
{
    struct bench *bench = *state = calloc(1, sizeof(*bench));

    bench->script = (struct kernel){.call = script_call, .now = script_now, .free = script_free};
    bench->kernel = &bench->script;
    text_copy(bench->path, sizeof(bench->path), "/tmp/mali-capture-XXXXXX");
    close(mkstemp(bench->path));
    settings_set_defaults(&bench->settings);
    bench->settings.sampling_interval = 20 * SECOND;
    bench->settings.collector_on[COLLECTOR_PMU] = false;
    assert_int_equal(recorder_new(bench->path, &bench->settings, &bench->kernel, &bench->recorder),
                     0);
    begin_pass(bench);
    return 0;
}

static struct pass next_pass(struct bench *bench)
{
    struct pass pass;

    bench->kernel->next_pass(bench->kernel, &pass);
    return pass;
}

/* Adds an empty pass, and stands in the first pass of the replay. */
static void start_replay(struct bench *bench)
{
    begin_pass(bench);
    kernel_free(bench->kernel);
    assert_int_equal(recorder_finish(bench->recorder, true), 0);
    gzFile in = gzopen(bench->path, "rb");
    bench->file_size = (size_t)gzread(in, bench->file, MOST_BYTES);
    gzclose(in);
    settings_set_defaults(&bench->settings);
    bench->settings.collector_on[COLLECTOR_APPS] = false;
    assert_int_equal(replay_kernel_new(bench->path, &bench->settings, &bench->kernel), 0);
    assert_false(next_pass(bench).rewound);
}

static int finish(void **state)
{
    struct bench *bench = *state;

    kernel_free(bench->kernel);
    unlink(bench->path);
    free(bench);
    return 0;
}

static struct kernel *answering(struct bench *bench, const void *answer, size_t size)
{
    bench->answer = answer;
    bench->size = (ssize_t)size;
    return bench->kernel;
}

static void record_file(struct bench *bench, const char *path, const char *contents)
{
    char text[256];

    kernel_read(answering(bench, contents, strlen(contents)), text, sizeof(text), "%s", path);
    assert_string_equal(text, contents);
}

static void assert_reads(struct bench *bench, const char *path, const char *contents)
{
    char text[256];

    assert_int_equal(kernel_read(bench->kernel, text, sizeof(text), "%s", path), strlen(contents));
    assert_string_equal(text, contents);
}

static bool file_holds(const struct bench *bench, const void *bytes, size_t size)
{
    return memmem(bench->file, bench->file_size, bytes, size) != NULL;
}

static struct source *open_source(struct bench *bench, enum source_kind kind, const char *path)
{
    struct source *source = NULL;

    assert_int_equal(source_open(bench->kernel, &source, kind, "%s", path), 0);
    return source;
}

static void test_files_go_by_name_and_repeat(void **state)
{
    struct bench *bench = *state;
    char text[2];

    record_file(bench, "/a", "a1");
    record_file(bench, "/b", "b1");
    record_file(bench, "/a", "a2");
    record_file(bench, "/b", "b2");
    begin_pass(bench);
    record_file(bench, "/b", "b3");
    bench->size = -EIO;
    kernel_read(bench->kernel, text, sizeof(text), "/broken");

    start_replay(bench);
    assert_reads(bench, "/b", "b1");
    assert_reads(bench, "/a", "a1");
    assert_reads(bench, "/a", "a2");
    assert_reads(bench, "/a", "a2");
    next_pass(bench);
    assert_reads(bench, "/b", "b3");
    assert_reads(bench, "/a", "a2");
    assert_int_equal(kernel_read(bench->kernel, text, sizeof(text), "/a"), -EOVERFLOW);
    assert_int_equal(kernel_read(bench->kernel, text, sizeof(text), "/broken"), -EIO);
    assert_int_equal(kernel_read(bench->kernel, text, sizeof(text), "/unknown"), -ENOENT);
    assert_false(next_pass(bench).rewound);
    assert_true(next_pass(bench).rewound);
    assert_reads(bench, "/a", "a1");
}

static void test_a_file_that_was_looked_at_can_be_kept_open(void **state)
{
    struct bench *bench = *state;
    struct source *source = NULL;
    int64_t value = 0;

    record_file(bench, "/a", "7\n");
    int64_t read_at_ns = bench->now_ns;
    start_replay(bench);
    assert_int_equal(source_open(bench->kernel, &source, SOURCE_FILE, "/b"), -ENOENT);
    source = open_source(bench, SOURCE_ATTRIBUTE, "/a");
    assert_int_equal(source_read_number(source, &value), 0);
    assert_int_equal(value, 7);
    assert_int_equal(source_time(source), read_at_ns);
    source_close(&source);
}

static void test_a_switch_replays_as_it_was_set(void **state)
{
    struct bench *bench = *state;

    record_file(bench, "/a", "a");
    record_file(bench, "/switch", "0");
    kernel_write(bench->kernel, "1", "/switch");
    record_file(bench, "/switch", "1");
    start_replay(bench);
    assert_reads(bench, "/switch", "1");
    assert_reads(bench, "/a", "a");
}

static void test_nothing_follows_the_last_sample(void **state)
{
    struct bench *bench = *state;

    bench->kernel->begin_pass(bench->kernel, &(struct pass){.time_ns = 9 * SECOND, .forced = true});
    assert_false(recorder_has_ended(bench->recorder));
    start_replay(bench);
    assert_true(next_pass(bench).forced);
    assert_true(next_pass(bench).rewound);
}

static void test_dumps_come_once_and_identity_always(void **state)
{
    struct bench *bench = *state;
    uint64_t argument = 0, buffer[2] = {0, 0};
    struct ioctl_request id = {.name = "ID", .argument = &argument, .argument_size = 8}, dump = id;
    struct source *node = open_source(bench, SOURCE_DEVICE, "/dev/gpu");

    dump.name = "DUMP";
    dump.buffer = buffer;
    dump.buffer_size = sizeof(buffer);
    dump.answer_size = sizeof(buffer[0]);
    dump.is_increment = true;
    answering(bench, &(uint64_t){0x860}, 8);
    source_ioctl(node, &id);
    for (uint64_t count = 1; count <= 2; count++) {
        answering(bench, &count, 8);
        source_ioctl(node, &dump);
        begin_pass(bench);
    }
    source_close(&node);

    start_replay(bench);
    assert_false(file_holds(bench, &(uint64_t){(uintptr_t)buffer}, 8));
    node = open_source(bench, SOURCE_DEVICE, "/dev/gpu");
    next_pass(bench);
    for (uint64_t count = 1; count <= 2; count++) {
        assert_int_equal(source_ioctl(node, &dump), 0);
        assert_int_equal(buffer[0], count);
        assert_int_equal(source_ioctl(node, &id), 0);
        assert_int_equal(argument, 0x860);
    }
    assert_int_equal(source_ioctl(node, &dump), -ENODATA);
    source_close(&node);
}

static void test_a_late_dump_is_given_in_its_own_pass(void **state)
{
    struct bench *bench = *state;
    uint64_t count = 0;
    struct ioctl_request dump = {
        .name = "DUMP", .argument = &count, .argument_size = 8, .is_increment = true};
    struct source *node = open_source(bench, SOURCE_DEVICE, "/dev/gpu");

    begin_pass(bench);
    for (uint64_t given = 1; given <= 2; given++) {
        answering(bench, &given, 8);
        source_ioctl(node, &dump);
    }
    source_close(&node);

    start_replay(bench);
    node = open_source(bench, SOURCE_DEVICE, "/dev/gpu");
    for (uint64_t given = 1; given <= 2; given++) {
        assert_int_equal(source_ioctl(node, &dump), 0);
        assert_int_equal(count, given);
        assert_int_equal(source_ioctl(node, &dump), -ENODATA);
        next_pass(bench);
    }
    source_close(&node);
}

static void test_views_come_once_and_aligned(void **state)
{
    struct bench *bench = *state;
    struct source *node = open_source(bench, SOURCE_DEVICE, "/dev/mali0");
    const void *view;

    answering(bench, &(uint64_t){42}, 8);
    source_view(node, 4096, 8, &view);
    source_close(&node);
    start_replay(bench);
    node = open_source(bench, SOURCE_DEVICE, "/dev/mali0");
    assert_int_equal(source_view(node, 4096, 8, &view), 0);
    assert_int_equal(*(const uint64_t *)view, 42);
    assert_int_equal(source_view(node, 4096, 8, &view), -ENODATA);
    source_close(&node);
}

struct ring_record {
    uint32_t type;
    uint16_t misc, size;
    uint64_t pointer;
};

static void scrub_ring(const void *context, const struct scrubbing *scrubbing, uint8_t *bytes,
                       size_t size)
{
    (void)context;
    for (size_t at = 8; at < size; at += sizeof(struct ring_record))
        put_le(bytes + at, 8, scrubbing->token(scrubbing->tokens, get_le(bytes + at, 8)));
}

static void test_a_ring_has_tokens_and_fits_a_smaller_buffer(void **state)
{
    const uint64_t fence = UINT64_C(0xffff000012345678);
    const struct ring_record ring[] = {
        {9, 0, 16, fence}, {9, 0, 16, fence + 64}, {9, 0, 16, fence}};
    struct bench *bench = *state;
    struct source *event = open_source(bench, SOURCE_PERF, "event");
    struct ring_record got[3];

    source_set_scrubber(event, scrub_ring, NULL);
    answering(bench, ring, sizeof(ring));
    source_read_ring(event, got, sizeof(got));
    assert_int_equal(got[0].pointer, fence);
    source_close(&event);

    start_replay(bench);
    assert_false(file_holds(bench, &fence, sizeof(fence)));
    event = open_source(bench, SOURCE_PERF, "event");
    assert_int_equal(source_read_ring(event, got, 40), 32);
    next_pass(bench);
    assert_int_equal(source_read_ring(event, got + 2, 16), 16);
    assert_int_equal(source_read_ring(event, got, sizeof(got)), 0);
    assert_true(got[0].pointer == 1 && got[1].pointer == 2 && got[2].pointer == 1);
    source_close(&event);
}

static void test_private_things_are_left_out(void **state)
{
    static const char processes[] = "4242\0"
                                    "5151\0"
                                    "6060\0"
                                    "self",
                      gpu[] = "3 /dev/mali0\n";
    struct bench *bench = *state;
    char text[64];

    kernel_list(answering(bench, processes, sizeof(processes)), text, sizeof(text), "/proc");
    kernel_gpu_descriptors(answering(bench, "", 0), text, sizeof(text), 4242);
    kernel_gpu_descriptors(answering(bench, gpu, strlen(gpu)), text, sizeof(text), 5151);
    bench->size = -EACCES;
    kernel_gpu_descriptors(bench->kernel, text, sizeof(text), 6060);
    record_file(bench, "/proc/5151/cmdline", "secret");
    record_file(bench, "/proc/5151/status", "Name:\tsecret\nTgid:\t5151\nUid:\tsecret\n");
    record_file(bench, "/proc/5151/stat",
                "1 (a) b) S 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 secret\n");
    record_file(bench, "/proc/cpuinfo", "CPU part\t: 0xd03\nSerial\t\t: secret\nModel\t: x");
    record_file(bench, "/proc/mounts", "secret:/ /mnt nfs rw 0 0\nnone /t tracefs rw 0 0\n");
    begin_pass(bench);
    kernel_gpu_descriptors(answering(bench, "", 0), text, sizeof(text), 5151);

    start_replay(bench);
    assert_false(file_holds(bench, "secret", 6));
    assert_false(file_holds(bench, "4242", 4) || file_holds(bench, "6060", 4));
    assert_int_equal(kernel_list(bench->kernel, text, sizeof(text), "/proc"), 5);
    assert_string_equal(text, "5151");
    assert_reads(bench, "/proc/5151/status", "Tgid:\t5151\n");
    assert_reads(bench, "/proc/5151/stat",
                 "1 (a) b) S 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25\n");
    assert_reads(bench, "/proc/cpuinfo", "CPU part\t: 0xd03\nModel\t: x");
    assert_int_equal(kernel_gpu_descriptors(bench->kernel, text, sizeof(text), 5151), strlen(gpu));
    next_pass(bench);
    assert_int_equal(kernel_gpu_descriptors(bench->kernel, text, sizeof(text), 5151), 0);
}

static void test_a_capture_dictates_settings(void **state)
{
    struct bench *bench = *state;
    const struct settings *settings = &bench->settings;

    start_replay(bench);
    assert_int_equal(settings->sampling_interval, 20 * SECOND);
    assert_int_equal(settings->sampling_window, 20 * SECOND);
    assert_int_equal(settings->hwcnt_hold, HOLD_ALWAYS);
    assert_false(settings->collector_on[COLLECTOR_PMU] || settings->collector_on[COLLECTOR_APPS]);
    assert_true(settings->collector_on[COLLECTOR_JOBS]);
}

static int count_passes(const uint8_t *bytes, size_t size)
{
    uint8_t *exact = memcpy(malloc(size + !size), bytes, size);
    struct capture capture;
    const char *fault = NULL;
    int result = capture_parse(exact, size, &capture, &fault);

    if (result == 0) {
        const struct capture_question *question = capture_find(&capture, "read /a");

        for (uint32_t i = 0; question && i < question->count; i++) {
            struct capture_answer answer = capture_answer_at(&capture, question->places[i]);

            assert_true(answer.bytes + answer.size <= exact + size);
        }
        result = (int)capture.pass_count;
        capture_release(&capture);
    }
    assert_true(result > 0 || fault);
    free(exact);
    return result;
}

static void test_cut_and_damaged_bytes(void **state)
{
    struct bench *bench = *state;
    int most = 0;

    for (int i = 0; i < 3; i++) {
        record_file(bench, "/a", "contents");
        begin_pass(bench);
    }
    start_replay(bench);
    for (size_t size = 0; size <= bench->file_size; size++) {
        int passes = count_passes(bench->file, size);

        assert_true(passes >= most || most == 0);
        most = GREATER(most, passes);
    }
    assert_int_equal(most, 5);
    assert_int_equal(count_passes(bench->file, bench->file_size - 1), 4);
    for (size_t bit = 0; bit < 8 * bench->file_size; bit++) {
        bench->file[bit / 8] ^= 1 << bit % 8;
        assert_true(count_passes(bench->file, bench->file_size) <= 5);
        bench->file[bit / 8] ^= 1 << bit % 8;
    }
    bench->file[CAPTURE_MAGIC_SIZE]++;
    assert_int_equal(count_passes(bench->file, bench->file_size), -EPROTO);
}

#define BENCH_TEST(test) cmocka_unit_test_setup_teardown(test, start_recording, finish)

int main(void)
{
    const struct CMUnitTest tests[] = {
        BENCH_TEST(test_files_go_by_name_and_repeat),
        BENCH_TEST(test_a_file_that_was_looked_at_can_be_kept_open),
        BENCH_TEST(test_a_switch_replays_as_it_was_set),
        BENCH_TEST(test_nothing_follows_the_last_sample),
        BENCH_TEST(test_dumps_come_once_and_identity_always),
        BENCH_TEST(test_a_late_dump_is_given_in_its_own_pass),
        BENCH_TEST(test_views_come_once_and_aligned),
        BENCH_TEST(test_a_ring_has_tokens_and_fits_a_smaller_buffer),
        BENCH_TEST(test_private_things_are_left_out),
        BENCH_TEST(test_a_capture_dictates_settings),
        BENCH_TEST(test_cut_and_damaged_bytes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
