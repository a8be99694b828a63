#include "collectors/hwcnt/sums.h"

#include <errno.h>
#include <string.h>

enum {
    ENABLE_MASK_WORD = 2,
    LOW_WORDS = HWCNT_SHORT_BLOCK_WORDS - HWCNT_HEADER_WORDS,
    HIGH_WORDS = HWCNT_LONG_BLOCK_WORDS - HWCNT_SHORT_BLOCK_WORDS,
};

/* The blocks of one core group. */
enum {
    GROUP_CORES = 4,
    GROUP_TILER = 4,
    GROUP_MEMORY = 5,
    GROUP_FRONTEND = 7,
    GROUP_BLOCKS = 8,
    MAX_GROUPS = 4,
};

void hwcnt_sums_clear(struct hwcnt_sums *sums)
{
    memset(sums, 0, sizeof *sums);
}

bool hwcnt_sums_is_saturated(const struct hwcnt_sums *sums, enum hwcnt_block block, unsigned index)
{
    return sums->saturated[block][index / 64] >> (index % 64) & 1;
}

/* Constant counts and no branches let the compiler vectorise these two at -O2. */
static inline bool add_narrow(uint64_t *restrict sums, const uint32_t *restrict words, size_t count)
{
    uint32_t saturated = 0;

    for (size_t i = 0; i < count; i++) {
        sums[i] += words[i];
        saturated |= words[i] == UINT32_MAX ? UINT32_MAX : 0;
    }
    return saturated != 0;
}

static inline void add_wide(uint64_t *restrict sums, const uint64_t *restrict words, size_t count)
{
    for (size_t i = 0; i < count; i += 4) {
        sums[i] += words[i];
        sums[i + 1] += words[i + 1];
        sums[i + 2] += words[i + 2];
        sums[i + 3] += words[i + 3];
    }
}

static void mark_saturated(uint64_t *marks, const uint32_t *words, size_t count)
{
    for (size_t i = HWCNT_HEADER_WORDS; i < count; i++)
        if (words[i] == UINT32_MAX)
            marks[i / 64] |= UINT64_C(1) << (i % 64);
}

int hwcnt_sums_add32(struct hwcnt_sums *sums, enum hwcnt_block block, const uint32_t *words,
                     size_t count)
{
    uint64_t *to = sums->words[block];

    if (count < HWCNT_SHORT_BLOCK_WORDS)
        return -EBADMSG;
    if (add_narrow(to + HWCNT_HEADER_WORDS, words + HWCNT_HEADER_WORDS, LOW_WORDS))
        mark_saturated(sums->saturated[block], words, HWCNT_SHORT_BLOCK_WORDS);
    if (count >= HWCNT_LONG_BLOCK_WORDS &&
        add_narrow(to + HWCNT_SHORT_BLOCK_WORDS, words + HWCNT_SHORT_BLOCK_WORDS, HIGH_WORDS))
        mark_saturated(sums->saturated[block], words, HWCNT_LONG_BLOCK_WORDS);
    sums->blocks++;
    return 0;
}

int hwcnt_sums_add64(struct hwcnt_sums *sums, enum hwcnt_block block, const uint64_t *words,
                     size_t count)
{
    uint64_t *to = sums->words[block];

    if (count < HWCNT_SHORT_BLOCK_WORDS)
        return -EBADMSG;
    add_wide(to + HWCNT_HEADER_WORDS, words + HWCNT_HEADER_WORDS, LOW_WORDS);
    if (count >= HWCNT_LONG_BLOCK_WORDS)
        add_wide(to + HWCNT_SHORT_BLOCK_WORDS, words + HWCNT_SHORT_BLOCK_WORDS, HIGH_WORDS);
    sums->blocks++;
    return 0;
}

static void map_block(struct hwcnt_dump_map *map, enum hwcnt_block block, unsigned position)
{
    map->entries[map->count].block = (uint8_t)block;
    map->entries[map->count].position = (uint8_t)position;
    map->count++;
}

/* The mask alone says which cores exist: some drivers fill in the headers of the gaps too. */
static void map_cores(struct hwcnt_dump_map *map, uint64_t mask, unsigned first_position)
{
    for (unsigned position = first_position; mask != 0; position++, mask >>= 1)
        if (mask & 1)
            map_block(map, HWCNT_CORE, position);
}

int hwcnt_map_by_type(struct hwcnt_dump_map *map, unsigned l2_slices, uint64_t core_mask)
{
    unsigned position = 0;

    if (l2_slices == 0 || l2_slices > HWCNT_MAX_L2_SLICES || core_mask == 0)
        return -EINVAL;
    map->count = 0;
    map_block(map, HWCNT_FRONTEND, position++);
    map_block(map, HWCNT_TILER, position++);
    for (unsigned slice = 0; slice < l2_slices; slice++)
        map_block(map, HWCNT_MEMORY, position++);
    map_cores(map, core_mask, position);
    map->dump_blocks = map->entries[map->count - 1].position + 1U;
    return 0;
}

int hwcnt_map_by_group(struct hwcnt_dump_map *map, const uint64_t *core_masks, unsigned groups)
{
    struct hwcnt_dump_map result = {.dump_blocks = groups * GROUP_BLOCKS};

    if (groups == 0 || groups > MAX_GROUPS || core_masks[0] == 0)
        return -EINVAL;
    for (unsigned group = 0; group < groups; group++) {
        unsigned first = group * GROUP_BLOCKS;
        uint64_t cores = core_masks[group];

        if (cores == 0)
            continue;
        if (group > 0)
            cores >>= __builtin_ctzll(cores);
        if (cores >> GROUP_CORES != 0)
            return -EINVAL;
        map_cores(&result, cores, first);
        if (group == 0)
            map_block(&result, HWCNT_TILER, GROUP_TILER);
        map_block(&result, HWCNT_MEMORY, first + GROUP_MEMORY);
        if (group == 0)
            map_block(&result, HWCNT_FRONTEND, GROUP_FRONTEND);
    }
    *map = result;
    return 0;
}

unsigned hwcnt_map_instances(const struct hwcnt_dump_map *map, enum hwcnt_block block)
{
    unsigned instances = 0;

    for (unsigned i = 0; i < map->count; i++)
        instances += map->entries[i].block == block;
    return instances;
}

int hwcnt_sums_add_dump(struct hwcnt_sums *sums, const struct hwcnt_dump_map *map,
                        size_t block_words, const uint32_t *dump, size_t bytes)
{
    if (block_words < HWCNT_SHORT_BLOCK_WORDS ||
        bytes / sizeof *dump / block_words < map->dump_blocks)
        return -EBADMSG;
    for (unsigned i = 0; i < map->count; i++) {
        const uint32_t *words = dump + map->entries[i].position * block_words;

        if (words[ENABLE_MASK_WORD] != 0)
            (void)hwcnt_sums_add32(sums, map->entries[i].block, words, block_words);
    }
    return 0;
}
