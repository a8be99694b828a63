/* Adds up the blocks of one counter sample. This is all that a back end does with its bytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "collectors/hwcnt/models.h"

enum {
    HWCNT_HEADER_WORDS = 4,
    HWCNT_SHORT_BLOCK_WORDS = 64,
    HWCNT_LONG_BLOCK_WORDS = 128,
    HWCNT_MAX_CORES = 64,
    HWCNT_MAX_L2_SLICES = 16,
};

/* Each word of each type of block, summed over the instances. */
struct hwcnt_sums {
    uint64_t words[HWCNT_BLOCK_TYPES][HWCNT_LONG_BLOCK_WORDS];
    /* One bit for each word whose sum means nothing, because an instance overflowed. */
    uint64_t saturated[HWCNT_BLOCK_TYPES][HWCNT_LONG_BLOCK_WORDS / 64];
    unsigned blocks; /* how many were added */
};

void hwcnt_sums_clear(struct hwcnt_sums *sums);
bool hwcnt_sums_is_saturated(const struct hwcnt_sums *sums, enum hwcnt_block block, unsigned index);

/*
 * Add one block of `count` words, header included. Leave out a block that was powered off: it
 * counted nothing. Words past the 128th are ignored, and fewer than 64 give -EBADMSG.
 */
int hwcnt_sums_add32(struct hwcnt_sums *sums, enum hwcnt_block block, const uint32_t *words,
                     size_t count);
int hwcnt_sums_add64(struct hwcnt_sums *sums, enum hwcnt_block block, const uint64_t *words,
                     size_t count);

/* Where a flat dump of 32-bit words keeps the blocks that exist. Positions rise. */
struct hwcnt_dump_map {
    unsigned count;
    unsigned dump_blocks; /* the dump's length, gaps included */
    struct {
        uint8_t block, position;
    } entries[2 + HWCNT_MAX_L2_SLICES + HWCNT_MAX_CORES];
};

/* Arm's "v5" order. -EINVAL for a shape that no GPU has. */
int hwcnt_map_by_type(struct hwcnt_dump_map *map, unsigned l2_slices, uint64_t core_mask);

/* Arm's "v4" order. Takes each core group's part of the core mask; 0 if the group stays off. */
int hwcnt_map_by_group(struct hwcnt_dump_map *map, const uint64_t *core_masks, unsigned groups);

unsigned hwcnt_map_instances(const struct hwcnt_dump_map *map, enum hwcnt_block block);

/* Adds the blocks that were on, each of `block_words` words. -EBADMSG if the dump is too short. */
int hwcnt_sums_add_dump(struct hwcnt_sums *sums, const struct hwcnt_dump_map *map,
                        size_t block_words, const uint32_t *dump, size_t bytes);
