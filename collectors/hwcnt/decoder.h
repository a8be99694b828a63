/* Turns the sums of one sample into a GPU's counters and the formulas that were asked for. */
#pragma once

#include "collectors/hwcnt/models.h"
#include "collectors/hwcnt/sums.h"

/* The parts of the GPU that are counted, which formulas know by these names in capitals. */
struct hwcnt_shape {
    unsigned cores;
    unsigned l2_slices;
    unsigned bus_bytes; /* 0 if unknown: formulas that need it are then unavailable */
};

struct hwcnt_decoder;

/* NULL if memory ran out. */
struct hwcnt_decoder *hwcnt_decoder_new(const struct gpu_model *model, struct hwcnt_shape shape);
void hwcnt_decoder_free(struct hwcnt_decoder *decoder);

/*
 * Compiles a formula, or just an identity, and returns where hwcnt_decode() will put its value.
 * -ENOENT if this GPU lacks something that it names, -EINVAL for bad syntax, -ENOSPC.
 */
int hwcnt_decoder_compile(struct hwcnt_decoder *decoder, const char *formula);

/*
 * Returns the values, valid until the next call. Counter n of the model is at index n. Nothing is
 * clamped. A value is not finite if it rests on a saturated counter or a division by zero.
 */
const double *hwcnt_decode(struct hwcnt_decoder *decoder, const struct hwcnt_sums *sums,
                           double seconds);
