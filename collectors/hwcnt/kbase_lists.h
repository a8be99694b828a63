/* The lists in which kbase's kinstr_prfcnt interface describes its blocks and its samples. */
#pragma once

#include "collectors/hwcnt/sums.h"

#define KBASE_MAX_BLOCKS (2 + HWCNT_MAX_L2_SLICES + HWCNT_MAX_CORES)

/* kbase numbers the block types that we know as enum hwcnt_block does. Others are left out. */
struct kbase_offer {
    struct kbase_block_type {
        unsigned instances; /* 0 if the type is not offered */
        unsigned words;
        uint64_t mask[2];
    } types[HWCNT_BLOCK_TYPES];
    unsigned all_instances; /* of any type */
};

/* -EBADMSG, or -EOPNOTSUPP if the counters on offer are not the usual set, which our tables name.
 */
int kbase_parse_offer(const uint8_t *list, size_t size, size_t item_size,
                      struct kbase_offer *offer);

struct kbase_sample {
    unsigned instances[HWCNT_BLOCK_TYPES]; /* with those that were off */
    size_t from, to;                       /* the part of the mapping that holds the blocks below */
    unsigned count;
    struct kbase_block {
        enum hwcnt_block type;
        size_t offset;
    } blocks[KBASE_MAX_BLOCKS];
};

/*
 * Finds the blocks that counted. -EIO if the driver says that the dump failed, and -EBADMSG if the
 * list has no end or points outside the mapping.
 */
int kbase_parse_sample(const uint8_t *list, size_t size, size_t item_size,
                       const struct kbase_offer *offer, size_t mapping_size,
                       struct kbase_sample *sample);
