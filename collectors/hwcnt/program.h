/* Arithmetic over an array of values: built once, then run for every sample. */
#pragma once

#include <stdint.h>

enum {
    PROGRAM_MAX_VALUES = 768
};

enum program_operator {
    PROGRAM_END,
    PROGRAM_ADD,
    PROGRAM_SUBTRACT,
    PROGRAM_MULTIPLY,
    PROGRAM_DIVIDE,
    PROGRAM_MIN,
    PROGRAM_MAX,
};

struct program_step {
    uint16_t operation, result, left, right;
};

/* A zeroed program is empty. A value is named by its slot: its index in `values`. */
struct program {
    unsigned value_count, step_count;
    double values[PROGRAM_MAX_VALUES];
    uint8_t depths[PROGRAM_MAX_VALUES]; /* 0 for a constant, 1 for an input, more for a result */
    struct program_step steps[PROGRAM_MAX_VALUES];
};

/* Each returns a slot, or -ENOSPC. A negative operand is passed on as the result. */
int program_input(struct program *program);
int program_constant(struct program *program, double value);
int program_apply(struct program *program, enum program_operator operation, int left, int right);

/* Computes every result from the inputs. A result is NaN if any of its inputs is. */
void program_run(struct program *program);
