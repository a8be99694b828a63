#include <errno.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "collectors/hwcnt/decoder.h"

#define T628 0x06200010
#define T720 0x07200000
#define G52 0x74021000
#define G610 0xa8670005
#define G720 0xc8700000

enum {
    WORDS = HWCNT_SHORT_BLOCK_WORDS,
    DUMP_BLOCKS = 25
};

static const struct hwcnt_shape shape = {.cores = 4, .l2_slices = 2, .bus_bytes = 16};

static const char *name_of(uint64_t id, unsigned cores, uint64_t features)
{
    const struct gpu_model *model = gpu_model_find(id);

    return model ? gpu_model_name(model, cores, features) : "unknown";
}

static void ids_find_their_models(void **state)
{
    (void)state;
    assert_string_equal(name_of(0x69560010, 4, 0), "Mali-T600");
    assert_string_equal(name_of(0x06000010, 4, 0), "Mali-T600");
    assert_string_equal(name_of(T628, 6, 0), "Mali-T620");
    assert_string_equal(name_of(0x60a00000, 8, 0), "Mali-G71");
    assert_string_equal(name_of(0x72120000, 2, 0), "Mali-G52");
    assert_string_equal(name_of(0x70930000, 1, 0), "Mali-G31");
    assert_string_equal(name_of(0x90930000, 5, 0), "Mali-G57");
    assert_string_equal(name_of(G610, 4, 0), "Mali-G610");
    assert_string_equal(name_of(0x0e080001f0000000, 8, 0), "Mali G1-Premium");
    assert_string_equal(gpu_model_architecture(gpu_model_find(G720)), "5th Gen");

    assert_null(gpu_model_find(0));
    assert_null(gpu_model_find(0x06210000));
    assert_null(gpu_model_find(0xa0050000));
    assert_null(gpu_model_find(0xffffffff));
    assert_null(gpu_model_find(0x1e080001f0000000));
    assert_null(gpu_model_find(0x0e080011f0000000));
}

static void names_follow_cores_and_ray_tracing(void **state)
{
    (void)state;
    assert_string_equal(name_of(0xb8a20000, 11, 4), "Immortalis-G715");
    assert_string_equal(name_of(0xb8a20000, 11, 3), "Mali-G715");
    assert_string_equal(name_of(0xb8a20000, 10, 4), "Mali-G715");
    assert_string_equal(name_of(0xb8a20000, 6, 4), "Mali-G615");
    assert_string_equal(name_of(G720, 10, 4), "Immortalis-G720");
    assert_string_equal(name_of(G720, 5, 0), "Mali-G620");
}

static void every_formula_of_every_model_compiles(void **state)
{
    const struct gpu_model *previous = NULL;
    unsigned formulas = 0;

    (void)state;
    for (uint64_t product = 0; product <= 0xffff; product++) {
        const struct gpu_model *model = gpu_model_find(product << 16);

        if (!model || model == previous || (product >= 0x1000 && (product & 0x0ff0)))
            continue;
        previous = model;
        struct hwcnt_decoder *decoder = hwcnt_decoder_new(model, shape);
        for (size_t i = 0; i < gpu_model_formula_count(model); i++, formulas++)
            assert_true(hwcnt_decoder_compile(decoder, gpu_model_formula(model, i).identity) >= 0);
        hwcnt_decoder_free(decoder);
    }
    assert_true(formulas > 2500);
}

static double evaluate(uint64_t id, const struct hwcnt_sums *sums, const char *formula)
{
    struct hwcnt_decoder *decoder = hwcnt_decoder_new(gpu_model_find(id), shape);
    int slot = hwcnt_decoder_compile(decoder, formula);

    assert_true(slot >= 0);
    double value = hwcnt_decode(decoder, sums, 0.5)[slot];
    hwcnt_decoder_free(decoder);
    return value;
}

static void formulas_follow_the_rules_of_arithmetic(void **state)
{
    struct hwcnt_sums sums = {0};

    (void)state;
    sums.words[HWCNT_FRONTEND][6] = 1000; /* GPU_ACTIVE */
    sums.words[HWCNT_FRONTEND][9] = 3;    /* JS0_TASKS */
    sums.words[HWCNT_MEMORY][32] = 10;    /* L2_EXT_READ_BEATS */
    assert_true(evaluate(G52, &sums, "gpu_pixels") == 3 * 32 * 32);
    assert_true(evaluate(T628, &sums, "gpu_pixels") == 3 * 16 * 16);
    assert_true(evaluate(G52, &sums, "ext_bus_read_bytes_per_second") == 320);
    assert_true(evaluate(G52, &sums, "gpu_active_cycles - 100 - 2 * frag_queue_tasks") == 894);
    assert_true(evaluate(G52, &sums, "gpu_active_cycles / CORES / L2_SLICES * 0.125") == 15.625);
    assert_true(evaluate(G52, &sums, "max(1, min(frag_queue_tasks, 7), (4 - 2))") == 3);
    assert_true(isnan(evaluate(G52, &sums, "l2_read_miss_pct")));
}

static void bad_formulas_are_refused(void **state)
{
    struct hwcnt_decoder *decoder =
        hwcnt_decoder_new(gpu_model_find(T720), (struct hwcnt_shape){.cores = 1, .l2_slices = 1});
    char deep[100] = {0};

    (void)state;
    assert_int_equal(hwcnt_decoder_compile(decoder, "1 + l2_read_lookups"), -ENOENT);
    assert_int_equal(hwcnt_decoder_compile(decoder, "gpu_active"), -ENOENT);
    assert_int_equal(hwcnt_decoder_compile(decoder, "ext_bus_read_bytes"), -ENOENT);
    assert_int_equal(hwcnt_decoder_compile(decoder, ""), -EINVAL);
    assert_int_equal(hwcnt_decoder_compile(decoder, "(1 + 2"), -EINVAL);
    assert_int_equal(hwcnt_decoder_compile(decoder, "(1, 2)"), -EINVAL);
    assert_int_equal(hwcnt_decoder_compile(decoder, "1 2"), -EINVAL);
    memset(deep, '(', sizeof deep - 1);
    assert_int_equal(hwcnt_decoder_compile(decoder, deep), -EINVAL);
    hwcnt_decoder_free(decoder);
}

/* Word 10 of the block at each position is 1 << position, so that a sum shows what went into it. */
static struct hwcnt_sums sum_marked_dump(const struct hwcnt_dump_map *map, unsigned off_position)
{
    uint32_t dump[DUMP_BLOCKS][WORDS] = {0};
    struct hwcnt_sums sums = {0};

    for (unsigned position = 0; position < DUMP_BLOCKS; position++) {
        dump[position][2] = position == off_position ? 0 : UINT32_MAX;
        dump[position][10] = 1U << position;
    }
    size_t bytes = map->dump_blocks * sizeof dump[0];
    assert_int_equal(hwcnt_sums_add_dump(&sums, map, WORDS, dump[0], bytes - 1), -EBADMSG);
    assert_int_equal(hwcnt_sums_add_dump(&sums, map, WORDS, dump[0], bytes), 0);
    assert_false(hwcnt_sums_is_saturated(&sums, HWCNT_FRONTEND, 2));
    return sums;
}

static void gaps_and_unpowered_cores_are_skipped(void **state)
{
    struct hwcnt_dump_map map;

    (void)state;
    assert_int_equal(hwcnt_map_by_type(&map, 4, 0x50005), 0);
    assert_int_equal(map.dump_blocks, 25);
    assert_int_equal(hwcnt_map_instances(&map, HWCNT_CORE), 4);

    struct hwcnt_sums sums = sum_marked_dump(&map, 8);
    assert_int_equal(sums.words[HWCNT_FRONTEND][10], 1);
    assert_int_equal(sums.words[HWCNT_TILER][10], 2);
    assert_int_equal(sums.words[HWCNT_MEMORY][10], 0x3c);
    assert_int_equal(sums.words[HWCNT_CORE][10], 1 << 6 | 1 << 22 | 1 << 24);
    assert_int_equal(sums.blocks, 9);
}

static void core_groups_are_read_only_if_they_run(void **state)
{
    struct hwcnt_dump_map map;

    (void)state;
    assert_int_equal(hwcnt_map_by_group(&map, (uint64_t[]){0xf, 0}, 2), 0);
    assert_int_equal(map.dump_blocks, 16);
    struct hwcnt_sums sums = sum_marked_dump(&map, DUMP_BLOCKS);
    assert_int_equal(sums.words[HWCNT_CORE][10], 0xf);
    assert_int_equal(sums.words[HWCNT_MEMORY][10], 1 << 5);

    assert_int_equal(hwcnt_map_by_group(&map, (uint64_t[]){0xf, 0x30}, 2), 0);
    sums = sum_marked_dump(&map, DUMP_BLOCKS);
    assert_int_equal(sums.words[HWCNT_CORE][10], 0x30f);
    assert_int_equal(sums.words[HWCNT_TILER][10], 1 << 4);
    assert_int_equal(sums.words[HWCNT_MEMORY][10], 1 << 5 | 1 << 13);
    assert_int_equal(sums.words[HWCNT_FRONTEND][10], 1 << 7);
}

static void impossible_shapes_are_refused(void **state)
{
    struct hwcnt_dump_map map;

    (void)state;
    assert_int_equal(hwcnt_map_by_type(&map, 16, UINT64_MAX), 0);
    assert_int_equal(hwcnt_map_by_type(&map, 17, 1), -EINVAL);
    assert_int_equal(hwcnt_map_by_type(&map, 0, 1), -EINVAL);
    assert_int_equal(hwcnt_map_by_type(&map, 1, 0), -EINVAL);
    assert_int_equal(hwcnt_map_by_group(&map, (uint64_t[]){0x1f}, 1), -EINVAL);
    assert_int_equal(hwcnt_map_by_group(&map, (uint64_t[]){1, 2, 4, 8, 16}, 5), -EINVAL);
}

static void saturation_voids_only_what_rests_on_it(void **state)
{
    uint32_t core[WORDS] = {[4] = UINT32_MAX - 1, [26] = UINT32_MAX};
    struct hwcnt_sums sums = {0};

    (void)state;
    assert_int_equal(hwcnt_sums_add32(&sums, HWCNT_CORE, core, WORDS), 0);
    core[26] = 0;
    assert_int_equal(hwcnt_sums_add32(&sums, HWCNT_CORE, core, WORDS), 0);
    assert_true(evaluate(G52, &sums, "frag_active_cycles") == 2.0 * (UINT32_MAX - 1));
    assert_true(isnan(evaluate(G52, &sums, "core_active_cycles")));
    assert_true(isnan(evaluate(G52, &sums, "max(core_active_cycles, 1)")));
    assert_true(isnan(evaluate(G52, &sums, "min(1, core_active_cycles)")));
}

static void wide_and_long_blocks_are_summed_whole(void **state)
{
    uint64_t wide[HWCNT_LONG_BLOCK_WORDS] = {[4] = UINT32_MAX, [127] = UINT64_C(1) << 40};
    uint32_t narrow[HWCNT_LONG_BLOCK_WORDS] = {[64] = UINT32_MAX, [127] = 5};
    struct hwcnt_sums sums = {0};

    (void)state;
    assert_int_equal(hwcnt_sums_add64(&sums, HWCNT_CORE, wide, WORDS - 1), -EBADMSG);
    assert_int_equal(hwcnt_sums_add64(&sums, HWCNT_CORE, wide, WORDS), 0);
    assert_int_equal(hwcnt_sums_add64(&sums, HWCNT_CORE, wide, HWCNT_LONG_BLOCK_WORDS), 0);
    assert_int_equal(hwcnt_sums_add32(&sums, HWCNT_CORE, narrow, HWCNT_LONG_BLOCK_WORDS), 0);
    assert_int_equal(sums.words[HWCNT_CORE][4], UINT64_C(2) * UINT32_MAX);
    assert_int_equal(sums.words[HWCNT_CORE][127], (UINT64_C(1) << 40) + 5);
    assert_false(hwcnt_sums_is_saturated(&sums, HWCNT_CORE, 4));
    assert_true(hwcnt_sums_is_saturated(&sums, HWCNT_CORE, 64));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ids_find_their_models),
        cmocka_unit_test(names_follow_cores_and_ray_tracing),
        cmocka_unit_test(every_formula_of_every_model_compiles),
        cmocka_unit_test(formulas_follow_the_rules_of_arithmetic),
        cmocka_unit_test(bad_formulas_are_refused),
        cmocka_unit_test(gaps_and_unpowered_cores_are_skipped),
        cmocka_unit_test(core_groups_are_read_only_if_they_run),
        cmocka_unit_test(impossible_shapes_are_refused),
        cmocka_unit_test(saturation_voids_only_what_rests_on_it),
        cmocka_unit_test(wide_and_long_blocks_are_summed_whole),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
