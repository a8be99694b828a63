/* Recordings of the real driver, played to discovery, the back end and the decoder. */
#include "tests/unit/support/fake_kbase.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "collectors/hwcnt/backend.h"
#include "collectors/kbase/device.h"
#include "common/text.h"
#include "tests/unit/support/samples.h"

#define MAX_COLUMNS 32

struct table {
    FILE *file;
    char heading[1024], line[1024];
    char *names[MAX_COLUMNS], *cells[MAX_COLUMNS];
};

/* What one read gave. */
struct reading {
    struct gpu gpu;
    struct hwcnt_session session;
    struct hwcnt_sums sums;
    int result;
};

static bool read_row(FILE *file, char *line, int size, char *cells[MAX_COLUMNS])
{
    if (!fgets(line, size, file))
        return false;
    line[strcspn(line, "\r\n")] = '\0';
    for (int i = 0; i < MAX_COLUMNS; i++)
        cells[i] = strsep(&line, "\t");
    return true;
}

static void open_table(struct table *table, const char *folder, const char *name)
{
    char path[1024];

    (void)text_format(path, sizeof(path), "%s/%s", folder, name);
    table->file = fopen(path, "re");
    if (!table->file ||
        !read_row(table->file, table->heading, sizeof(table->heading), table->names))
        fail_msg("cannot read %s", path);
}

static bool next_row(struct table *table)
{
    while (read_row(table->file, table->line, sizeof(table->line), table->cells))
        if (table->line[0])
            return true;
    (void)fclose(table->file);
    return false;
}

static const char *cell(const struct table *table, const char *name)
{
    for (int i = 0; i < MAX_COLUMNS && table->names[i] && table->cells[i]; i++)
        if (strcmp(table->names[i], name) == 0)
            return table->cells[i];
    fail_msg("%s has no %s", table->line, name);
    return "";
}

static uint64_t number(const struct table *table, const char *name)
{
    return strtoull(cell(table, name), NULL, 0);
}

static void expect(const struct table *table, const char *name, uint64_t actual)
{
    if (actual != number(table, name))
        fail_msg("%s: %s is %llu, not %s", table->line, name, (unsigned long long)actual,
                 cell(table, name));
}

static struct reading *reading_of(const struct environment *env)
{
    return ((struct fake_kbase *)((struct rig *)env->kernel)->context)->context;
}

static int open_back_end(void *state, const struct environment *env, struct report *report)
{
    struct reading *reading = reading_of(env);

    reading->gpu = *env->gpu;
    (void)state;
    return kbase_counters.open(&reading->session, env, gpu_model_find(env->gpu->identity.id),
                               report);
}

static int read_back_end(void *state, const struct environment *env, struct report *report)
{
    struct reading *reading = reading_of(env);

    (void)state;
    hwcnt_sums_clear(&reading->sums);
    reading->result = kbase_counters.read(&reading->session, env, &reading->sums, report);
    return 0;
}

static void close_back_end(void *state, const struct environment *env)
{
    (void)state;
    kbase_counters.close(&reading_of(env)->session);
}

/* The back end alone, so that nothing judges the values before they are compared. */
static const struct collector back_end = {
    .id = COLLECTOR_HWCNT,
    .drivers = GPU_KBASE,
    .state_size = 1,
    .open = open_back_end,
    .sample = read_back_end,
    .close = close_back_end,
};

static void check_identity(struct fake_kbase *kbase, const struct table *index,
                           const struct gpu *gpu)
{
    static const char *const interfaces[] = {"UK", "JM", "CSF"};
    const char *release = strrchr(cell(index, "release"), ' ');
    struct kbase_device device;
    char version[32];

    expect(index, "gpu_id", gpu->identity.id);
    expect(index, "shader_present", gpu->identity.shader_present);
    expect(index, "l2_slices", gpu->identity.l2_slices);
    expect(index, "core_groups", gpu->identity.core_groups);
    expect(index, "bus_bytes", gpu->identity.bus_bytes);
    assert_true(release && text_after(gpu->identity.driver_version, release + 1));

    assert_int_equal(kbase_device_open(&device, &kbase->rig->kernel, gpu->node), 0);
    kbase_device_close(&device);
    (void)text_format(version, sizeof(version), "%u.%u", device.major, device.minor);
    assert_string_equal(interfaces[device.interface], cell(index, "abi"));
    assert_string_equal(version, cell(index, "version"));
}

static void check_decoder(const struct reading *reading)
{
    const struct gpu_model *model = gpu_model_find(reading->gpu.identity.id);
    struct hwcnt_decoder *decoder = model ? hwcnt_decoder_new(model, reading->session.shape) : NULL;
    const double *values = decoder ? hwcnt_decode(decoder, &reading->sums, 1) : NULL;

    for (size_t i = 0; values && i < gpu_model_counter_count(model); i++) {
        struct hwcnt_counter counter = gpu_model_counter(model, i);
        double sum = (double)reading->sums.words[counter.block][counter.index];

        if (hwcnt_sums_is_saturated(&reading->sums, counter.block, counter.index))
            assert_false(isfinite(values[i]));
        else
            assert_near(values[i], sum * counter.scale, 0);
    }
    hwcnt_decoder_free(decoder);
}

static void check_block(const struct reading *reading, enum hwcnt_block block,
                        const struct table *expected)
{
    const unsigned instances[] = {1, 1, reading->session.shape.l2_slices,
                                  reading->session.shape.cores};
    const uint64_t *words = reading->sums.words[block];
    uint64_t low = 0, high = 0;
    bool saturated = false;

    for (unsigned i = HWCNT_HEADER_WORDS; i < HWCNT_LONG_BLOCK_WORDS; i++) {
        *(i < HWCNT_SHORT_BLOCK_WORDS ? &low : &high) += words[i];
        saturated |= hwcnt_sums_is_saturated(&reading->sums, block, i);
    }
    if (number(expected, "instances") > 0)
        expect(expected, "instances", instances[block]);
    expect(expected, "word6", words[6]);
    expect(expected, "word63", words[63]);
    /* Where blocks are long, the column may be of their first 64 words alone. */
    expect(expected, "all_words", low == number(expected, "all_words") ? low : low + high);
    assert_int_equal(saturated, number(expected, "saturated") > 0);
}

static void check_sample(const char *folder, const struct fake_kbase *kbase,
                         const struct reading *reading)
{
    static const char *const blocks[HWCNT_BLOCK_TYPES] = {"front_end", "tiler", "memory", "core"};
    struct table expected;
    unsigned checked = 0;

    assert_true(reading->result == 0 || (reading->result == -ENODATA && !reading->sums.blocks));
    open_table(&expected, folder, "expected.tsv");
    while (next_row(&expected)) {
        if (strcmp(cell(&expected, "capture"), kbase->recording->name) != 0 ||
            number(&expected, "sample") != kbase->sample)
            continue;
        for (enum hwcnt_block block = 0; block < HWCNT_BLOCK_TYPES; block++) {
            if (strcmp(cell(&expected, "block"), blocks[block]) == 0) {
                check_block(reading, block, &expected);
                checked++;
            }
        }
    }
    assert_int_equal(checked, HWCNT_BLOCK_TYPES);
    check_decoder(reading);
}

/* One session reads all the samples of the reader that has this one. Returns a bit for each. */
static uint64_t play_reader(const char *folder, const struct table *index, unsigned first)
{
    struct fake_kbase *kbase = fake_kbase_new(folder, cell(index, "capture"), "gpu");
    const struct kbase_recording *recording = kbase->recording;
    struct reading reading = {0};
    uint64_t played = 0;

    expect(index, "samples", recording->sample_count);
    kbase->context = &reading;
    for (kbase->sample = first; kbase->sample < recording->sample_count; kbase->sample++) {
        if (recording->samples[kbase->sample].fd != recording->samples[first].fd)
            continue;
        if (played)
            rig_run(kbase->rig, SECOND);
        else
            rig_start(kbase->rig, &back_end, NULL);
        played |= UINT64_C(1) << kbase->sample;
        assert_int_equal(kbase->samples_taken, __builtin_popcountll(played));
        check_sample(folder, kbase, &reading);
    }
    check_identity(kbase, index, &reading.gpu);
    fake_kbase_free(kbase);
    return played;
}

static void play_folder(const char *folder)
{
    struct table index;
    unsigned recordings = 0, samples = 0;

    open_table(&index, folder, "index.tsv");
    while (next_row(&index)) {
        uint64_t played = 0;

        for (unsigned sample = 0; sample < number(&index, "samples"); sample++)
            if (!(played >> sample & 1))
                played |= play_reader(folder, &index, sample);
        recordings++;
        samples += (unsigned)__builtin_popcountll(played);
    }
    if (samples == 0)
        fail_msg("%s has no recording with a sample", folder);
    print_message("%s: %u recordings, %u samples\n", folder, recordings, samples);
}

static void test_own_recordings(void **state)
{
    (void)state;
    play_folder(OWN_KBASE_RECORDINGS);
}

static void test_other_recordings(void **state)
{
    play_folder(*state);
}

int main(void)
{
    char reference[] = OUTSIDE_DATA "/kbase-captures";
    char *given = getenv("KBASE_CAPTURES");
    char *other = given && *given ? given : access(reference, F_OK) == 0 ? reference : NULL;
    const struct CMUnitTest own[] = {cmocka_unit_test(test_own_recordings)};
    const struct CMUnitTest both[] = {
        cmocka_unit_test(test_own_recordings),
        cmocka_unit_test_prestate(test_other_recordings, other),
    };

    return other ? cmocka_run_group_tests(both, NULL, NULL)
                 : cmocka_run_group_tests(own, NULL, NULL);
}
