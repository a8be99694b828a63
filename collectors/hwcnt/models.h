/* What the tables know about each GPU: its name, its hardware counters and its formulas. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct gpu_model;

/* Takes the whole GPU_ID register, in its 32- or 64-bit form. NULL if the id is unknown. */
const struct gpu_model *gpu_model_find(uint64_t gpu_id);

/* Some ids are sold under several names, by core count and the GPU_FEATURES register. */
const char *gpu_model_name(const struct gpu_model *model, unsigned cores, uint64_t gpu_features);
const char *gpu_model_architecture(const struct gpu_model *model);

/* Names the table of counters, which several models may share. */
const char *gpu_model_layout(const struct gpu_model *model);

/* True where a flat dump is ordered by core group (Arm's "v4") and not by block type ("v5"). */
bool gpu_model_dumps_by_group(const struct gpu_model *model);

enum hwcnt_block {
    HWCNT_FRONTEND,
    HWCNT_TILER,
    HWCNT_MEMORY,
    HWCNT_CORE,
    HWCNT_BLOCK_TYPES
};

const char *hwcnt_block_name(enum hwcnt_block block);

/* Its value is `scale` times the sum of word `index` over all instances of `block`. */
struct hwcnt_counter {
    const char *name;     /* the hardware's; unique within a model */
    const char *identity; /* means the same on every model; empty if undocumented */
    const char *unit;     /* empty if undocumented */
    enum hwcnt_block block;
    unsigned index;
    unsigned scale;
};

/* A value derived from counters and other formulas, which `text` names by identity. */
struct hwcnt_formula {
    const char *identity;
    const char *unit;
    const char *text;
};

size_t gpu_model_counter_count(const struct gpu_model *model);
struct hwcnt_counter gpu_model_counter(const struct gpu_model *model, size_t number);
size_t gpu_model_formula_count(const struct gpu_model *model);
struct hwcnt_formula gpu_model_formula(const struct gpu_model *model, size_t number);
