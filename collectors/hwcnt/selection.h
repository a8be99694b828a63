/* Reads a user's list of counter names, as --hwcnt.raw takes it. */
#pragma once

#include "collectors/hwcnt/models.h"
#include "collectors/hwcnt/sums.h"

#define HWCNT_MAX_COUNTERS (HWCNT_BLOCK_TYPES * HWCNT_LONG_BLOCK_WORDS)

struct hwcnt_selection {
    unsigned count;
    uint16_t counters[HWCNT_MAX_COUNTERS]; /* for gpu_model_counter(), each once, rising */
    unsigned unknown_count;
    char unknown[64];    /* the first name that this GPU lacks */
    const char *nearest; /* and what may have been meant */
};

/* The list holds "all", hardware names or identities, in any case, between commas or blanks. */
void hwcnt_select(struct hwcnt_selection *selection, const struct gpu_model *model,
                  const char *list);
