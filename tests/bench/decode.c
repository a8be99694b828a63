/*
 * decode         times one sample of several GPUs, beside a loop that only sums the same buffer
 * decode rk3588  fetches recorded samples through the kbase back end, for callgrind
 */
#include "tests/unit/support/fake_kbase.h"

#include <stdio.h>
#include <stdlib.h>

#include "collectors/hwcnt/backend.h"

#define ROUNDS 200
#define SAMPLES_A_ROUND 50
#define FETCHES 100

static const struct shape {
    uint64_t id, core_mask;
    unsigned slices, block_words;
} shapes[] = {
    {0x07200000, 0x1, 1, 64},     {0x08600000, 0xf, 1, 64},   {0x74020000, 0x3, 1, 64},
    {0xa8670000, 0x50005, 4, 64}, {0xc0000000, 0x7f, 4, 128}, {0xe0000000, 0xffff, 4, 128},
};

struct subject {
    struct hwcnt_decoder *decoder;
    struct hwcnt_sums sums;
    struct hwcnt_dump_map map;
    struct hwcnt_session session;
    size_t block_words, words;
    uint32_t dump[32 * HWCNT_LONG_BLOCK_WORDS];
    volatile double sink;
};

static struct hwcnt_decoder *compile_everything(const struct gpu_model *model,
                                                struct hwcnt_shape shape)
{
    struct hwcnt_decoder *decoder = hwcnt_decoder_new(model, shape);

    assert_non_null(decoder);
    for (size_t i = 0; i < gpu_model_formula_count(model); i++)
        assert_true(hwcnt_decoder_compile(decoder, gpu_model_formula(model, i).identity) >= 0);
    return decoder;
}

static void decode(struct subject *subject)
{
    hwcnt_sums_clear(&subject->sums);
    assert_int_equal(hwcnt_sums_add_dump(&subject->sums, &subject->map, subject->block_words,
                                         subject->dump, sizeof(subject->dump)),
                     0);
    subject->sink = hwcnt_decode(subject->decoder, &subject->sums, 1)[0];
}

static void only_sum(struct subject *subject)
{
    uint64_t sum = 0;

    for (size_t i = 0; i < subject->words; i++)
        sum += subject->dump[i];
    subject->sink = (double)sum;
}

/* The best round, since others on the machine only ever add time. */
static int64_t time_ns(void (*volatile work)(struct subject *), struct subject *subject)
{
    int64_t best_ns = INT64_MAX;

    for (int round = 0; round < ROUNDS; round++) {
        int64_t began_ns = clock_ns(CLOCK_MONOTONIC);

        for (int i = 0; i < SAMPLES_A_ROUND; i++)
            work(subject);
        int64_t took_ns = clock_ns(CLOCK_MONOTONIC) - began_ns;
        best_ns = LESSER(best_ns, took_ns);
    }
    return best_ns / SAMPLES_A_ROUND;
}

static void time_shape(const struct shape *shape, struct subject *subject)
{
    const struct gpu_model *model = gpu_model_find(shape->id);
    unsigned cores = (unsigned)__builtin_popcountll(shape->core_mask);

    assert_int_equal(gpu_model_dumps_by_group(model)
                         ? hwcnt_map_by_group(&subject->map, &shape->core_mask, 1)
                         : hwcnt_map_by_type(&subject->map, shape->slices, shape->core_mask),
                     0);
    subject->decoder = compile_everything(model, (struct hwcnt_shape){cores, shape->slices, 16});
    subject->block_words = shape->block_words;
    subject->words = subject->map.dump_blocks * subject->block_words;
    for (size_t i = 0; i < subject->words; i++)
        subject->dump[i] = (uint32_t)(i + 1) * 2654435761U >> 8;
    (void)printf("%s MP%u\t%zu\t%zu\t%lld\t%lld\n", gpu_model_name(model, cores, 0), cores,
                 subject->words * sizeof(*subject->dump),
                 gpu_model_counter_count(model) + gpu_model_formula_count(model),
                 (long long)time_ns(decode, subject), (long long)time_ns(only_sum, subject));
    hwcnt_decoder_free(subject->decoder);
}

static int open_reader(void *state, const struct environment *env, struct report *report)
{
    struct subject *subject = state;
    const struct gpu_model *model = gpu_model_find(env->gpu->identity.id);

    assert_int_equal(kbase_counters.open(&subject->session, env, model, report), 0);
    subject->decoder = compile_everything(model, subject->session.shape);
    return 0;
}

static int fetch_and_decode(void *state, const struct environment *env, struct report *report)
{
    struct subject *subject = state;

    hwcnt_sums_clear(&subject->sums);
    int result = kbase_counters.read(&subject->session, env, &subject->sums, report);
    subject->sink = hwcnt_decode(subject->decoder, &subject->sums, 1)[0];
    return result;
}

static void close_reader(void *state, const struct environment *env)
{
    struct subject *subject = state;

    (void)env;
    kbase_counters.close(&subject->session);
    hwcnt_decoder_free(subject->decoder);
}

static void fetch_recorded_samples(void)
{
    static const struct collector reader = {.id = COLLECTOR_HWCNT,
                                            .drivers = GPU_KBASE,
                                            .state_size = sizeof(struct subject),
                                            .open = open_reader,
                                            .sample = fetch_and_decode,
                                            .close = close_reader};
    struct fake_kbase *kbase =
        fake_kbase_new(OWN_KBASE_RECORDINGS, "g610-b50-kinstr-manual", "fb000000.gpu");

    rig_start(kbase->rig, &reader, NULL);
    rig_run(kbase->rig, (FETCHES - 1) * SECOND);
    assert_false(rig_has(kbase->rig, METRIC_COLLECTOR_PROBLEM, LABELS("hwcnt")));
    (void)printf("%u\n", kbase->samples_taken);
    fake_kbase_free(kbase);
}

int main(int argc, char **argv)
{
    static struct subject subject;

    (void)argv;
    if (argc > 1)
        fetch_recorded_samples();
    for (size_t i = 0; argc == 1 && i < COUNT_OF(shapes); i++)
        time_shape(&shapes[i], &subject);
    return EXIT_SUCCESS;
}
