/*
 * Compares the decoder with values that Arm's own library computed from seeded counters. The
 * vectors are not part of the repository: COUNTER_VECTORS names their folder.
 */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "collectors/hwcnt/decoder.h"
#include "tests/unit/support/samples.h"

#define DEFAULT_FOLDER OUTSIDE_DATA "/counters/vectors"

enum {
    MAX_FIELDS = 64,
    WORDS = HWCNT_LONG_BLOCK_WORDS,
    MAX_BLOCKS = 2 + HWCNT_MAX_L2_SLICES + HWCNT_MAX_CORES,
};

struct row {
    char line[2048];
    const char *fields[MAX_FIELDS];
    size_t count;
};

struct vector {
    const char *layout, *name;
    uint32_t seed;
    unsigned bits;
    struct hwcnt_shape shape;
    double seconds;
};

static FILE *open_table(const char *name)
{
    const char *folder = getenv("COUNTER_VECTORS");
    char path[4096];

    (void)snprintf(path, sizeof path, "%s/%s.tsv", folder ? folder : DEFAULT_FOLDER, name);
    return fopen(path, "r");
}

static bool read_row(FILE *file, struct row *row)
{
    char *rest = row->line;

    if (!fgets(row->line, sizeof row->line, file))
        return false;
    row->line[strcspn(row->line, "\r\n")] = '\0';
    for (row->count = 0; rest && row->count < MAX_FIELDS; row->count++)
        row->fields[row->count] = strsep(&rest, "\t");
    return true;
}

static const char *field(const struct row *header, const struct row *row, const char *name)
{
    for (size_t i = 0; i < header->count && i < row->count; i++)
        if (strcmp(header->fields[i], name) == 0)
            return row->fields[i];
    fail_msg("no column %s", name);
    return "";
}

static const struct gpu_model *model_with_layout(const char *layout)
{
    for (uint64_t product = 0; product <= 0xffff; product++) {
        const struct gpu_model *model = gpu_model_find(product << 16);

        if (model && strcmp(gpu_model_layout(model), layout) == 0)
            return model;
    }
    fail_msg("no GPU has the layout %s", layout);
    return NULL;
}

static uint32_t seeded_word(const struct vector *vector, unsigned block, unsigned instance,
                            unsigned index)
{
    uint32_t x = vector->seed + 0x9E3779B9U * (block * 65536 + instance * 256 + index);

    x = (x ^ x >> 16) * 0x85EBCA6BU;
    x = (x ^ x >> 13) * 0xC2B2AE35U;
    return (x ^ x >> 16) >> (32 - vector->bits);
}

/* Sums the same counters as a flat 32-bit dump and as 64-bit blocks, which must agree. */
static void sum_vector(const struct vector *vector, struct hwcnt_sums *sums)
{
    static uint32_t dump[MAX_BLOCKS][WORDS];
    unsigned instances[HWCNT_BLOCK_TYPES] = {0};
    struct hwcnt_sums wide_sums = {0};
    struct hwcnt_dump_map map;

    assert_int_equal(
        hwcnt_map_by_type(&map, vector->shape.l2_slices, UINT64_MAX >> (64 - vector->shape.cores)),
        0);
    for (unsigned i = 0; i < map.count; i++) {
        unsigned block = map.entries[i].block;
        uint64_t wide[WORDS];

        for (unsigned index = 0; index < WORDS; index++)
            wide[index] = dump[i][index] = seeded_word(vector, block, instances[block], index);
        instances[block]++;
        dump[i][2] = UINT32_MAX;
        assert_int_equal(hwcnt_sums_add64(&wide_sums, block, wide, WORDS), 0);
    }
    hwcnt_sums_clear(sums);
    assert_int_equal(hwcnt_sums_add_dump(sums, &map, WORDS, dump[0], sizeof dump), 0);
    assert_memory_equal(sums->words, wide_sums.words, sizeof sums->words);
}

static unsigned check_vector(const struct vector *vector)
{
    struct hwcnt_decoder *decoder =
        hwcnt_decoder_new(model_with_layout(vector->layout), vector->shape);
    FILE *file = open_table(vector->layout);
    struct hwcnt_sums sums;
    struct row header;
    struct row row;
    unsigned checked = 0;

    assert_non_null(file);
    assert_true(read_row(file, &header));
    sum_vector(vector, &sums);
    for (; read_row(file, &row); checked++) {
        const char *identity = field(&header, &row, "identity");
        double expected = strtod(field(&header, &row, vector->name), NULL);
        int slot = hwcnt_decoder_compile(decoder, identity);
        double value = slot < 0 ? NAN : hwcnt_decode(decoder, &sums, vector->seconds)[slot];

        if (!(fabs(value - expected) <= 1e-9 * fmax(1, fabs(expected))))
            fail_msg("%s, case %s: %s is %.12g, not %.12g", vector->layout, vector->name, identity,
                     value, expected);
    }
    (void)fclose(file);
    hwcnt_decoder_free(decoder);
    return checked;
}

static unsigned number(const struct row *header, const struct row *row, const char *name)
{
    return (unsigned)strtoul(field(header, row, name), NULL, 10);
}

static void every_vector_is_reproduced(void **state)
{
    FILE *cases = open_table("cases");
    struct row header;
    struct row row;
    unsigned checked = 0;

    (void)state;
    if (!cases && !getenv("COUNTER_VECTORS"))
        skip();
    assert_non_null(cases);
    assert_true(read_row(cases, &header));
    while (read_row(cases, &row))
        checked += check_vector(&(struct vector){
            .layout = field(&header, &row, "layout"),
            .name = field(&header, &row, "case"),
            .seed = number(&header, &row, "seed"),
            .bits = number(&header, &row, "bits"),
            .shape = {number(&header, &row, "cores"), number(&header, &row, "l2_slices"),
                      number(&header, &row, "bus_bytes")},
            .seconds = strtod(field(&header, &row, "seconds"), NULL),
        });
    (void)fclose(cases);
    assert_true(checked > 0);
    print_message("%u values\n", checked);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_vector_is_reproduced)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
