#include "collectors/hwcnt/program.h"

#include <errno.h>
#include <math.h>

enum {
    CONSTANT_DEPTH,
    INPUT_DEPTH
};

static inline double compute(enum program_operator operation, double left, double right)
{
    switch (operation) {
    case PROGRAM_ADD:
        return left + right;
    case PROGRAM_SUBTRACT:
        return left - right;
    case PROGRAM_MULTIPLY:
        return left * right;
    case PROGRAM_DIVIDE:
        return left / right;
    case PROGRAM_MIN:
        return left < right || isnan(left) ? left : right;
    default:
        return left > right || isnan(left) ? left : right;
    }
}

static int new_slot(struct program *program, unsigned depth, double value)
{
    /* Stopping one short leaves a zeroed step to end the list. */
    if (program->value_count == PROGRAM_MAX_VALUES - 1 || depth > UINT8_MAX)
        return -ENOSPC;
    program->values[program->value_count] = value;
    program->depths[program->value_count] = (uint8_t)depth;
    return (int)program->value_count++;
}

int program_input(struct program *program)
{
    return new_slot(program, INPUT_DEPTH, 0);
}

int program_constant(struct program *program, double value)
{
    for (unsigned slot = 0; slot < program->value_count; slot++)
        if (program->depths[slot] == CONSTANT_DEPTH && program->values[slot] == value)
            return (int)slot;
    return new_slot(program, CONSTANT_DEPTH, value);
}

static unsigned rank(const struct program *program, const struct program_step *step)
{
    return program->depths[step->result] * (PROGRAM_MAX + 1U) + step->operation;
}

/* Ordering by depth puts operands first; within a depth, like steps make one tight loop. */
static void insert_step(struct program *program, struct program_step step)
{
    unsigned at = program->step_count++;

    for (; at > 0 && rank(program, &program->steps[at - 1]) > rank(program, &step); at--)
        program->steps[at] = program->steps[at - 1];
    program->steps[at] = step;
}

int program_apply(struct program *program, enum program_operator operation, int left, int right)
{
    if (left < 0 || right < 0)
        return left < 0 ? left : right;

    const uint8_t *depths = program->depths;
    unsigned depth = depths[left] > depths[right] ? depths[left] : depths[right];
    if (depth == CONSTANT_DEPTH)
        return program_constant(program,
                                compute(operation, program->values[left], program->values[right]));

    for (const struct program_step *step = program->steps; step->operation != PROGRAM_END; step++)
        if (step->operation == operation && step->left == left && step->right == right)
            return step->result;

    int result = new_slot(program, depth + 1, 0);
    if (result >= 0)
        insert_step(program, (struct program_step){(uint16_t)operation, (uint16_t)result,
                                                   (uint16_t)left, (uint16_t)right});
    return result;
}

static inline const struct program_step *run_alike(const struct program_step *step, double *values,
                                                   enum program_operator operation)
{
    for (; step->operation == operation; step++)
        values[step->result] = compute(operation, values[step->left], values[step->right]);
    return step;
}

void program_run(struct program *program)
{
    const struct program_step *step = program->steps;

    while (step->operation != PROGRAM_END) {
        step = run_alike(step, program->values, PROGRAM_ADD);
        step = run_alike(step, program->values, PROGRAM_SUBTRACT);
        step = run_alike(step, program->values, PROGRAM_MULTIPLY);
        step = run_alike(step, program->values, PROGRAM_DIVIDE);
        step = run_alike(step, program->values, PROGRAM_MIN);
        step = run_alike(step, program->values, PROGRAM_MAX);
    }
}
