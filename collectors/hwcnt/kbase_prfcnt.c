/*
 * kbase's newer reader, kinstr_prfcnt: samples that list their own blocks, of 64-bit words. The
 * driver empties the hardware's counters in time by itself, so we may read as rarely as we like.
 */
#include <errno.h>

#include "collectors/hwcnt/kbase_reader.h"

#define ENUM_INFO 0xc0108038
#define SETUP 0xc0108039
#define COMMAND 0x4010bf00
#define GET_SAMPLE 0x8010bf01
#define PUT_SAMPLE 0x4010bf10

enum {
    REQUEST_MODE = 0x1000, /* all zeros after it ask for samples on demand */
    REQUEST_ENABLE = 0x1001,
    /* We never send STOP: closing does as well, and some releases race on it. */
    COMMAND_START = 1,
    COMMAND_SAMPLE = 3,
    LARGEST_OFFER = 8192,
    LARGEST_ITEM = 1024,
    LARGEST_MAPPING = 64 * 1024 * 1024,
    /* Besides its blocks, a sample lists its times, its clocks and an end, and may list more. */
    OTHER_ITEMS = 8,
};

struct request_item {
    uint16_t kind, version;
    uint32_t padding;
    uint8_t block_type, set, more_padding[6];
    uint64_t mask[2];
};

struct sample_access {
    uint64_t sequence, offset;
};

/* The argument is two words and the address of a list. */
static int call_with_list(struct kbase_reader *reader, const char *name, uint32_t number,
                          uint32_t words[4], void *list, size_t size)
{
    reader->step = name;
    return source_ioctl(reader->device.node,
                        &(struct ioctl_request){.name = name,
                                                .number = number,
                                                .argument = words,
                                                .argument_size = 4 * sizeof(*words),
                                                .buffer = list,
                                                .buffer_size = size,
                                                .pointer_offset = 2 * sizeof(*words)});
}

static int learn_offer(struct kbase_reader *reader)
{
    uint8_t list[LARGEST_OFFER];
    uint32_t words[4] = {0};
    int error = call_with_list(reader, "PRFCNT_ENUM_INFO size", ENUM_INFO, words, NULL, 0);
    uint32_t item_size = words[0];
    uint64_t size = (uint64_t)item_size * words[1];

    if (error < 0 || size == 0 || size > sizeof(list))
        return error < 0 ? error : -EBADMSG;
    error = call_with_list(reader, "PRFCNT_ENUM_INFO", ENUM_INFO, words, list, (size_t)size);
    if (error < 0)
        return error;
    return kbase_parse_offer(list, (size_t)size, item_size, &reader->prfcnt.offer);
}

static int set_up(struct kbase_reader *reader)
{
    struct request_item items[1 + HWCNT_BLOCK_TYPES + 1] = {{.kind = REQUEST_MODE}};
    uint32_t count = 1;

    for (unsigned type = 0; type < HWCNT_BLOCK_TYPES; type++) {
        const struct kbase_block_type *offered = &reader->prfcnt.offer.types[type];

        if (offered->instances > 0)
            items[count++] = (struct request_item){.kind = REQUEST_ENABLE,
                                                   .block_type = (uint8_t)type,
                                                   .mask = {offered->mask[0], offered->mask[1]}};
    }
    count++; /* an item of zeros ends the list */

    uint32_t words[4] = {count, sizeof(*items)};
    int result =
        call_with_list(reader, "PRFCNT_SETUP", SETUP, words, items, count * sizeof(*items));
    if (result >= 0)
        result = source_adopt(reader->device.node, &reader->source, result, "prfcnt");
    if (result < 0)
        return result;
    reader->prfcnt.item_size = words[0];
    reader->mapping_size = words[1];
    if (words[0] > LARGEST_ITEM || words[1] > LARGEST_MAPPING)
        return -EBADMSG;
    reader->step = "mmap";
    return source_map(reader->source, reader->mapping_size);
}

static int command(struct kbase_reader *reader, const char *name, uint16_t code)
{
    uint64_t argument[2] = {code};

    reader->step = name;
    return (code == COMMAND_START ? kbase_call : kbase_take)(reader->source, name, COMMAND,
                                                             argument);
}

/* A sample that lacks a block would pass for one with less work in it. */
static bool is_whole(const struct kbase_reader *reader, const struct hwcnt_shape *shape,
                     const struct kbase_sample *sample)
{
    const unsigned present[HWCNT_BLOCK_TYPES] = {
        [HWCNT_FRONTEND] = 1,
        [HWCNT_TILER] = 1,
        [HWCNT_MEMORY] = shape->l2_slices,
        [HWCNT_CORE] = shape->cores,
    };

    for (unsigned type = 0; type < HWCNT_BLOCK_TYPES; type++)
        if (sample->instances[type] <
            LESSER(present[type], reader->prfcnt.offer.types[type].instances))
            return false;
    return true;
}

static int find_blocks(struct kbase_reader *reader, uint64_t offset, struct kbase_sample *sample)
{
    const struct kbase_offer *offer = &reader->prfcnt.offer;
    size_t item_size = reader->prfcnt.item_size;
    const void *list;

    if (offset >= reader->mapping_size)
        return -EBADMSG;

    size_t size = LESSER((offer->all_instances + OTHER_ITEMS) * item_size,
                         reader->mapping_size - (size_t)offset);
    int error = source_view(reader->source, (size_t)offset, size, &list);
    if (error < 0)
        return error;
    return kbase_parse_sample(list, size, item_size, offer, reader->mapping_size, sample);
}

static int add_blocks(struct kbase_reader *reader, const struct kbase_sample *sample,
                      struct hwcnt_sums *sums)
{
    const void *view = NULL;
    int error = sample->count > 0
                    ? source_view(reader->source, sample->from, sample->to - sample->from, &view)
                    : 0;

    for (unsigned i = 0; i < sample->count && error >= 0; i++) {
        const struct kbase_block *block = &sample->blocks[i];
        const uint64_t *words = view;

        error = hwcnt_sums_add64(sums, block->type,
                                 words + (block->offset - sample->from) / sizeof(*words),
                                 reader->prfcnt.offer.types[block->type].words);
    }
    return error;
}

static int read_prfcnt(struct kbase_reader *reader, struct hwcnt_session *session,
                       struct hwcnt_sums *sums)
{
    struct sample_access access = {0};
    struct kbase_sample sample;
    int error = command(reader, "SAMPLE_SYNC", COMMAND_SAMPLE);

    if (error < 0)
        return error;
    session->counted_ns = source_time(reader->source);
    error = kbase_take(reader->source, reader->step = "GET_SAMPLE", GET_SAMPLE, &access);
    if (error >= 0)
        error = find_blocks(reader, access.offset, &sample);
    if (error >= 0)
        error = is_whole(reader, &session->shape, &sample) ? add_blocks(reader, &sample, sums)
                                                           : -EBADMSG;
    if (error >= 0)
        error = kbase_call(reader->source, reader->step = "PUT_SAMPLE", PUT_SAMPLE, &access);
    return LESSER(error, 0);
}

int kbase_prfcnt_start(struct kbase_reader *reader, struct hwcnt_session *session)
{
    const struct kbase_properties *gpu = &reader->device.properties;
    int error = learn_offer(reader);

    if (error >= 0)
        error = set_up(reader);
    if (error >= 0)
        error = command(reader, "START", COMMAND_START);
    if (error < 0)
        return error;
    reader->read = read_prfcnt;
    session->shape.cores = (unsigned)__builtin_popcountll(gpu->shader_present);
    session->shape.l2_slices = gpu->l2_slices;
    session->counted_ns = source_time(reader->source);
    return 0;
}
