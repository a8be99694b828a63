/* kbase's older reader: a ring of flat dumps, whose 32-bit words stick at their top. */
#include <errno.h>

#include "collectors/hwcnt/kbase_reader.h"
#include "common/text.h"

#define UK_READER_SETUP 0xc0208224
#define HWCNT_READER_SETUP 0x40148008
#define GET_API_VERSION 0x4004beff
#define GET_HWVER 0x8004be00
#define GET_BUFFER_SIZE 0x8004be01
#define DUMP 0x4004be10
#define GET_BUFFER 0x8010be20
#define PUT_BUFFER 0x4010be21

enum {
    API_VERSION = 1,
    LAYOUT_BY_GROUP = 4,
    LAYOUT_BY_TYPE = 5,
    /* We need one, but old releases map the ring only if it is a whole number of pages. */
    BUFFERS = 16,
    LARGEST_SAMPLE = 256 * 1024,
    MOST_EMPTY_SAMPLES = 3,
};

struct setup {
    uint32_t buffers, masks[4];
};

struct buffer {
    uint64_t timestamp;
    uint32_t event, index;
};

/* Until Bifrost's r15 and Midgard's r27. The releases on either side share a version, 11.13. */
static bool keeps_powered(const struct kbase_device *device)
{
    const char *name = text_after(device->release, "r");
    uint64_t release = 0;

    if (device->interface != KBASE_JM)
        return device->interface == KBASE_UK;
    if (device->minor != 13)
        return device->minor < 13;
    return !name || !text_take_u64(&name, &release) || release <= 15 || release == 27;
}

/* Returns the reader's descriptor. */
static int set_up(struct kbase_reader *reader)
{
    struct {
        uint64_t header;
        struct setup setup;
        int32_t fd;
    } uk = {.setup = {BUFFERS, {UINT32_MAX, UINT32_MAX, UINT32_MAX, UINT32_MAX}}, .fd = -1};

    reader->step = "HWCNT_READER_SETUP";
    if (reader->device.interface != KBASE_UK)
        return kbase_call(reader->device.node, reader->step, HWCNT_READER_SETUP, &uk.setup);

    int error = kbase_uk_call(reader->device.node, reader->step, UK_READER_SETUP, &uk);
    if (error < 0)
        return error;
    return uk.fd >= 0 ? uk.fd : -EBADMSG;
}

static int ask(struct kbase_reader *reader, const char *name, uint32_t number, uint32_t *answer)
{
    reader->step = name;
    return kbase_call(reader->source, name, number, answer);
}

static int map_blocks(struct hwcnt_dump_map *map, const struct kbase_properties *gpu,
                      uint32_t layout)
{
    if (layout == LAYOUT_BY_GROUP)
        return hwcnt_map_by_group(map, gpu->group_cores, gpu->core_groups);
    if (layout == LAYOUT_BY_TYPE)
        return hwcnt_map_by_type(map, gpu->l2_slices, gpu->shader_present);
    return -EINVAL;
}

/* Nothing tells how long a block is, other than the size of them all. */
static int learn_layout(struct kbase_reader *reader)
{
    uint32_t version = 0, layout = 0, size = 0;
    int error = ask(reader, "GET_API_VERSION", GET_API_VERSION, &version);

    if (error < 0 || version != API_VERSION)
        return error < 0 ? error : -EOPNOTSUPP;
    error = ask(reader, "GET_HWVER", GET_HWVER, &layout);
    if (error < 0 || map_blocks(&reader->vinstr.map, &reader->device.properties, layout) < 0)
        return error < 0 ? error : -EOPNOTSUPP;
    error = ask(reader, "GET_BUFFER_SIZE", GET_BUFFER_SIZE, &size);
    if (error < 0)
        return error;

    size_t word_column = reader->vinstr.map.dump_blocks * sizeof(uint32_t);
    if (size < word_column * HWCNT_SHORT_BLOCK_WORDS || size > LARGEST_SAMPLE ||
        size % sizeof(uint32_t) != 0)
        return -EBADMSG;
    reader->vinstr.block_words = size == word_column * HWCNT_LONG_BLOCK_WORDS
                                     ? HWCNT_LONG_BLOCK_WORDS
                                     : HWCNT_SHORT_BLOCK_WORDS;
    reader->vinstr.sample_size = size;
    reader->mapping_size = (size_t)size * BUFFERS;
    return 0;
}

static int add_buffer(struct kbase_reader *reader, uint32_t index, struct hwcnt_sums *sums)
{
    size_t size = reader->vinstr.sample_size;
    const void *words;
    int error =
        index < BUFFERS ? source_view(reader->source, index * size, size, &words) : -EBADMSG;

    if (error < 0)
        return error;
    return hwcnt_sums_add_dump(sums, &reader->vinstr.map, reader->vinstr.block_words, words, size);
}

/* An old release starts to count for a second reader only at the next dump, and writes nothing. */
static int judge_sample(struct kbase_reader *reader, const struct hwcnt_session *session,
                        const struct hwcnt_sums *sums)
{
    reader->step = "filling a sample";
    if (sums->blocks == 0 && session->keeps_powered)
        return ++reader->vinstr.empty_samples > MOST_EMPTY_SAMPLES ? -EBADMSG : -ENODATA;
    reader->vinstr.empty_samples = 0;
    return 0;
}

/* The dump returns once the sample is in the ring, so there is nothing to wait for. */
static int read_vinstr(struct kbase_reader *reader, struct hwcnt_session *session,
                       struct hwcnt_sums *sums)
{
    struct buffer buffer = {0};
    int64_t from_ns = session->counted_ns;
    int error = kbase_take(reader->source, reader->step = "DUMP", DUMP, NULL);

    if (error < 0)
        return error;
    session->counted_ns = source_time(reader->source);
    error = kbase_take(reader->source, reader->step = "GET_BUFFER", GET_BUFFER, &buffer);
    if (error >= 0)
        error = add_buffer(reader, buffer.index, sums);
    if (error >= 0)
        error = kbase_call(reader->source, reader->step = "PUT_BUFFER", PUT_BUFFER, &buffer);
    if (error >= 0)
        error = judge_sample(reader, session, sums);
    if (error < 0)
        return error;
    return session->counted_ns - from_ns > HWCNT_LONGEST_NARROW_SAMPLE ? -EOVERFLOW : 0;
}

int kbase_vinstr_start(struct kbase_reader *reader, struct hwcnt_session *session)
{
    int result = set_up(reader);

    session->counted_ns = source_time(reader->device.node);
    if (result >= 0)
        result = source_adopt(reader->device.node, &reader->source, result, "vinstr");
    if (result >= 0)
        result = learn_layout(reader);
    if (result < 0)
        return result;

    reader->vinstr.empty_samples = 0;
    reader->read = read_vinstr;
    session->shape.cores = hwcnt_map_instances(&reader->vinstr.map, HWCNT_CORE);
    session->shape.l2_slices = hwcnt_map_instances(&reader->vinstr.map, HWCNT_MEMORY);
    session->keeps_powered = keeps_powered(&reader->device);
    session->max_period_ns = HWCNT_NARROW_PERIOD;
    reader->step = "mmap";
    return source_map(reader->source, reader->mapping_size);
}
