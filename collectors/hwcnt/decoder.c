#include "collectors/hwcnt/decoder.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "collectors/hwcnt/program.h"

enum {
    MAX_NESTING = 32, /* also ends formulas that refer to each other */
};

struct input {
    double scale;
    size_t offset; /* of its sum within struct hwcnt_sums */
};

struct hwcnt_decoder {
    const struct gpu_model *model;
    struct hwcnt_shape shape;
    struct program program;
    int seconds_slot;
    size_t input_count;
    struct input inputs[];
};

struct parser {
    struct hwcnt_decoder *decoder;
    const char *next;
    unsigned nesting;
};

struct hwcnt_decoder *hwcnt_decoder_new(const struct gpu_model *model, struct hwcnt_shape shape)
{
    size_t count = gpu_model_counter_count(model);
    struct hwcnt_decoder *decoder = calloc(1, sizeof *decoder + count * sizeof *decoder->inputs);

    if (!decoder)
        return NULL;
    decoder->model = model;
    decoder->shape = shape;
    decoder->input_count = count;
    for (size_t i = 0; i < count; i++) {
        struct hwcnt_counter counter = gpu_model_counter(model, i);
        size_t word = (size_t)counter.block * HWCNT_LONG_BLOCK_WORDS + counter.index;

        decoder->inputs[i] = (struct input){counter.scale, word * sizeof(uint64_t)};
        (void)program_input(&decoder->program);
    }
    decoder->seconds_slot = program_input(&decoder->program);
    return decoder;
}

void hwcnt_decoder_free(struct hwcnt_decoder *decoder)
{
    free(decoder);
}

static bool take(struct parser *parser, const char *token)
{
    parser->next += strspn(parser->next, " ");
    if (strncmp(parser->next, token, strlen(token)) != 0)
        return false;
    parser->next += strlen(token);
    return true;
}

static bool take_name(struct parser *parser, const char *name, size_t length)
{
    return strncmp(parser->next, name, length) == 0 && name[length] == '\0' && take(parser, name);
}

static int parse_sum(struct parser *parser);

/* NOLINTBEGIN(misc-no-recursion): bounded by MAX_NESTING */
static int compile(struct hwcnt_decoder *decoder, const char *formula, unsigned nesting)
{
    struct parser parser = {decoder, formula, nesting};
    int slot = parse_sum(&parser);

    return slot < 0 || *parser.next == '\0' ? slot : -EINVAL;
}

static int shape_constant(struct hwcnt_decoder *decoder, unsigned value)
{
    return value != 0 ? program_constant(&decoder->program, value) : -ENOENT;
}

static int parse_name(struct parser *parser)
{
    struct hwcnt_decoder *decoder = parser->decoder;
    size_t length = strcspn(parser->next, " +-*/(),");

    if (length == 0)
        return -EINVAL;
    if (take_name(parser, "CORES", length))
        return shape_constant(decoder, decoder->shape.cores);
    if (take_name(parser, "L2_SLICES", length))
        return shape_constant(decoder, decoder->shape.l2_slices);
    if (take_name(parser, "BUS_BYTES", length))
        return shape_constant(decoder, decoder->shape.bus_bytes);
    if (take_name(parser, "SECONDS", length))
        return decoder->seconds_slot;
    for (size_t i = 0; i < decoder->input_count; i++)
        if (take_name(parser, gpu_model_counter(decoder->model, i).identity, length))
            return (int)i;
    for (size_t i = 0; i < gpu_model_formula_count(decoder->model); i++) {
        struct hwcnt_formula formula = gpu_model_formula(decoder->model, i);

        if (take_name(parser, formula.identity, length))
            return compile(decoder, formula.text, parser->nesting);
    }
    return -ENOENT;
}

/* Not strtod(), which would take its decimal point from the user's locale. */
static int parse_number(struct parser *parser)
{
    double digits = 0;
    double divisor = 0;

    for (; *parser->next != '\0' && strchr("0123456789.", *parser->next); parser->next++) {
        divisor *= 10;
        if (*parser->next == '.')
            divisor = 1;
        else
            digits = digits * 10 + (*parser->next - '0');
    }
    return program_constant(&parser->decoder->program, divisor > 0 ? digits / divisor : digits);
}

/* What follows an opening bracket. PROGRAM_END allows only one argument. */
static int parse_arguments(struct parser *parser, enum program_operator operation)
{
    int slot = parse_sum(parser);

    while (slot >= 0 && operation != PROGRAM_END && take(parser, ","))
        slot = program_apply(&parser->decoder->program, operation, slot, parse_sum(parser));
    return slot < 0 || take(parser, ")") ? slot : -EINVAL;
}

static int parse_operand(struct parser *parser)
{
    if (take(parser, "("))
        return parse_arguments(parser, PROGRAM_END);
    if (take(parser, "min("))
        return parse_arguments(parser, PROGRAM_MIN);
    if (take(parser, "max("))
        return parse_arguments(parser, PROGRAM_MAX);
    if (*parser->next >= '0' && *parser->next <= '9')
        return parse_number(parser);
    return parse_name(parser);
}

static int parse_product(struct parser *parser)
{
    struct program *program = &parser->decoder->program;
    int slot = parse_operand(parser);

    while (slot >= 0) {
        if (take(parser, "*"))
            slot = program_apply(program, PROGRAM_MULTIPLY, slot, parse_operand(parser));
        else if (take(parser, "/"))
            slot = program_apply(program, PROGRAM_DIVIDE, slot, parse_operand(parser));
        else
            break;
    }
    return slot;
}

static int parse_sum(struct parser *parser)
{
    struct program *program = &parser->decoder->program;

    if (++parser->nesting > MAX_NESTING)
        return -EINVAL;

    int slot = parse_product(parser);
    while (slot >= 0) {
        if (take(parser, "+"))
            slot = program_apply(program, PROGRAM_ADD, slot, parse_product(parser));
        else if (take(parser, "-"))
            slot = program_apply(program, PROGRAM_SUBTRACT, slot, parse_product(parser));
        else
            break;
    }
    parser->nesting--;
    return slot;
}
/* NOLINTEND(misc-no-recursion) */

int hwcnt_decoder_compile(struct hwcnt_decoder *decoder, const char *formula)
{
    return compile(decoder, formula, 0);
}

static void void_saturated(struct hwcnt_decoder *decoder, const struct hwcnt_sums *sums)
{
    uint64_t any = 0;

    for (unsigned block = 0; block < HWCNT_BLOCK_TYPES; block++)
        any |= sums->saturated[block][0] | sums->saturated[block][1];
    if (any == 0)
        return;
    for (size_t i = 0; i < decoder->input_count; i++) {
        struct hwcnt_counter counter = gpu_model_counter(decoder->model, i);

        if (hwcnt_sums_is_saturated(sums, counter.block, counter.index))
            decoder->program.values[i] = NAN;
    }
}

const double *hwcnt_decode(struct hwcnt_decoder *decoder, const struct hwcnt_sums *sums,
                           double seconds)
{
    double *values = decoder->program.values;

    for (size_t i = 0; i < decoder->input_count; i++) {
        int64_t sum; /* signed, which x86-64 converts in one instruction */

        memcpy(&sum, (const char *)sums->words + decoder->inputs[i].offset, sizeof sum);
        values[i] = (double)sum * decoder->inputs[i].scale;
    }
    values[decoder->seconds_slot] = seconds;
    void_saturated(decoder, sums);
    program_run(&decoder->program);
    return values;
}
