#include "collectors/hwcnt/kbase_lists.h"

#include <errno.h>
#include <string.h>

#include "common/base.h"
#include "common/bytes.h"

/* An item's first word is its type, with its version above. We know version 0 of each. */
enum {
    ITEM_END = 0,
    ITEM_OFFERED_BLOCK = 0,
    ITEM_SAMPLE = 0x2000,
    ITEM_BLOCK = 0x2002,
};

enum {
    BLOCK_TYPE_AT = 8,

    OFFER_SET_AT = 9,
    OFFER_INSTANCES_AT = 12,
    OFFER_WORDS_AT = 14,
    OFFER_MASK_AT = 16,
    OFFER_ITEM_SIZE = 32,

    SAMPLE_FLAGS_AT = 40,
    BLOCK_STATE_AT = 12,
    BLOCK_OFFSET_AT = 16,
    SAMPLE_ITEM_SIZE = 44,
};

/* The other flag, for a sample that a full ring made longer, means that nothing was lost. */
#define SAMPLE_FAILED (UINT32_C(1) << 30)

/* Both if it changed during the sample, and neither before r45. */
enum {
    STATE_ON = 1 << 0,
    STATE_OFF = 1 << 1,
};

static struct kbase_block_type parse_block_type(const uint8_t *item)
{
    return (struct kbase_block_type){
        .instances = (unsigned)get_le(item + OFFER_INSTANCES_AT, 2),
        .words = (unsigned)get_le(item + OFFER_WORDS_AT, 2),
        .mask = {get_le(item + OFFER_MASK_AT, 8), get_le(item + OFFER_MASK_AT + 8, 8)},
    };
}

/* Here the end looks like a block with no instances, so the list is walked by its size. */
int kbase_parse_offer(const uint8_t *list, size_t size, size_t item_size, struct kbase_offer *offer)
{
    struct kbase_offer found = {0};

    if (item_size < OFFER_ITEM_SIZE)
        return -EBADMSG;
    for (; size >= item_size; list += item_size, size -= item_size) {
        struct kbase_block_type type = parse_block_type(list);

        if (get_le(list, 4) != ITEM_OFFERED_BLOCK || type.instances == 0)
            continue;
        found.all_instances += LESSER(type.instances, UINT8_MAX + 1U);
        if (list[BLOCK_TYPE_AT] >= HWCNT_BLOCK_TYPES || list[OFFER_SET_AT] != 0)
            continue;
        if (type.words < HWCNT_SHORT_BLOCK_WORDS)
            return -EBADMSG;
        found.types[list[BLOCK_TYPE_AT]] = type;
    }
    if (found.types[HWCNT_FRONTEND].instances == 0)
        return found.all_instances > 0 ? -EOPNOTSUPP : -EBADMSG;
    *offer = found;
    return 0;
}

static int add_block(const uint8_t *item, const struct kbase_offer *offer, size_t mapping_size,
                     struct kbase_sample *sample)
{
    enum hwcnt_block type = item[BLOCK_TYPE_AT];

    if (item[BLOCK_TYPE_AT] >= HWCNT_BLOCK_TYPES)
        return 0;

    size_t offset = (size_t)get_le(item + BLOCK_OFFSET_AT, 4);
    size_t size = offer->types[type].words * sizeof(uint64_t);

    if (++sample->instances[type] > offer->types[type].instances ||
        sample->count == KBASE_MAX_BLOCKS || offset % sizeof(uint64_t) != 0 ||
        offset > mapping_size || size > mapping_size - offset)
        return -EBADMSG;
    if ((get_le(item + BLOCK_STATE_AT, 4) & (STATE_ON | STATE_OFF)) == STATE_OFF)
        return 0;
    sample->from = sample->count > 0 ? LESSER(sample->from, offset) : offset;
    sample->to = GREATER(sample->to, offset + size);
    sample->blocks[sample->count++] = (struct kbase_block){type, offset};
    return 0;
}

int kbase_parse_sample(const uint8_t *list, size_t size, size_t item_size,
                       const struct kbase_offer *offer, size_t mapping_size,
                       struct kbase_sample *sample)
{
    bool described = false;
    int error = item_size < SAMPLE_ITEM_SIZE ? -EBADMSG : 0;

    memset(sample, 0, offsetof(struct kbase_sample, blocks));
    for (; error == 0 && size >= item_size; list += item_size, size -= item_size) {
        uint64_t kind = get_le(list, 4);

        if (kind == ITEM_END)
            return described ? 0 : -EBADMSG;
        described |= kind == ITEM_SAMPLE;
        if (kind == ITEM_SAMPLE && (get_le(list + SAMPLE_FLAGS_AT, 4) & SAMPLE_FAILED))
            error = -EIO;
        else if (kind == ITEM_BLOCK)
            error = add_block(list, offer, mapping_size, sample);
    }
    return error < 0 ? error : -EBADMSG;
}
