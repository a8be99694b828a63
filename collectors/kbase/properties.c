#include "collectors/kbase/properties.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "collectors/gpu/gpu.h"
#include "common/bytes.h"
#include "common/text.h"

enum {
    KEY_SIZE = 4,
    KEY_L2_SLICES = 15,
    KEY_SHADER_PRESENT = 25,
    KEY_L2_FEATURES = 29,
    KEY_GPU_ID = 55,
    KEY_CORE_GROUPS = 62,
    KEY_FIRST_GROUP = 64,
    KEY_GPU_FEATURES = 85,
};

enum {
    UK_L2_SLICES_AT = 58,
    UK_SHADER_PRESENT_AT = 104,
    UK_L2_FEATURES_AT = 136,
    UK_GPU_ID_AT = 240,
    UK_CORE_GROUPS_AT = 268,
    UK_FIRST_GROUP_AT = 280,
    UK_GROUP_SIZE = 16,
};

static int hand_over(const struct kbase_properties *found, struct kbase_properties *properties)
{
    if (found->id == 0 || found->shader_present == 0 || found->core_groups > KBASE_MAX_GROUPS)
        return -EBADMSG;
    *properties = *found;
    return 0;
}

static void take_property(struct kbase_properties *found, uint64_t key, uint64_t value)
{
    if (key == KEY_L2_SLICES)
        found->l2_slices = (unsigned)value;
    else if (key == KEY_SHADER_PRESENT)
        found->shader_present = value;
    else if (key == KEY_L2_FEATURES)
        found->bus_bytes = gpu_bus_bytes((uint32_t)value);
    else if (key == KEY_GPU_ID)
        found->id = value;
    else if (key == KEY_CORE_GROUPS)
        found->core_groups = (unsigned)value;
    else if (key == KEY_GPU_FEATURES)
        found->features = value;
    else if (key >= KEY_FIRST_GROUP && key < KEY_FIRST_GROUP + KBASE_MAX_GROUPS)
        found->group_cores[key - KEY_FIRST_GROUP] = value;
}

/* The low two bits of each key give the width of the value that follows it. */
int kbase_parse_properties(const uint8_t *blob, size_t size, struct kbase_properties *properties)
{
    struct kbase_properties found = {0};

    for (size_t at = 0; at < size;) {
        if (size - at < KEY_SIZE)
            return -EBADMSG;
        uint64_t key = get_le(blob + at, KEY_SIZE);
        unsigned width = 1U << (key & 3);

        at += KEY_SIZE;
        if (size - at < width)
            return -EBADMSG;
        take_property(&found, key >> 2, get_le(blob + at, width));
        at += width;
    }
    return hand_over(&found, properties);
}

int kbase_parse_uk_properties(const uint8_t *bytes, size_t size,
                              struct kbase_properties *properties)
{
    if (size < KBASE_UK_PROPERTIES_SIZE)
        return -EBADMSG;

    struct kbase_properties found = {
        .id = get_le(bytes + UK_GPU_ID_AT, 4),
        .shader_present = get_le(bytes + UK_SHADER_PRESENT_AT, 8),
        .core_groups = (unsigned)get_le(bytes + UK_CORE_GROUPS_AT, 4),
        .l2_slices = bytes[UK_L2_SLICES_AT],
        .bus_bytes = gpu_bus_bytes((uint32_t)get_le(bytes + UK_L2_FEATURES_AT, 4)),
    };
    for (size_t group = 0; group < KBASE_MAX_GROUPS; group++)
        found.group_cores[group] = get_le(bytes + UK_FIRST_GROUP_AT + group * UK_GROUP_SIZE, 8);
    return hand_over(&found, properties);
}

/* Newer releases print each of the product's four fields as a byte, as 64-bit ids hold them. */
static uint64_t id_from_parts(uint64_t product, uint64_t major, uint64_t minor)
{
    if (product > 0xffff && (product & 0xf0f0f0f0) != 0)
        return product << 32 | UINT64_C(0xf) << 28 | major << 16 | minor << 8;
    if (product > 0xffff)
        product = (product >> 12 & 0xf000) | (product >> 8 & 0xf00) | (product >> 4 & 0xf0) |
                  (product & 0xf);
    return product << 16 | (major & 0xf) << 12 | minor << 4;
}

static bool take_number_after(const char **cursor, const char *prefix, uint64_t *value)
{
    *cursor = text_after(*cursor, prefix);
    return *cursor && text_take_u64(cursor, value) && *value <= UINT8_MAX;
}

/* The name may hold blanks. Older releases write "MP4" for "4 cores". */
static const char *take_cores(const char *text, uint64_t *cores)
{
    for (const char *blank = strchr(text, ' '); blank; blank = strchr(blank + 1, ' ')) {
        const char *old_form = blank, *new_form = blank;

        if (take_number_after(&old_form, " MP", cores))
            return old_form;
        if (take_number_after(&new_form, " ", cores) && text_after(new_form, " cores"))
            return text_after(new_form, " cores");
    }
    return NULL;
}

int kbase_parse_gpuinfo(const char *text, uint64_t *id, unsigned *cores)
{
    uint64_t count, major, minor;
    const char *cursor = take_cores(text, &count);

    if (!cursor || !take_number_after(&cursor, " r", &major) ||
        !take_number_after(&cursor, "p", &minor))
        return -EBADMSG;
    cursor = text_after(cursor, " 0x");
    size_t digits = cursor ? strspn(cursor, "0123456789abcdefABCDEF") : 0;
    if ((digits != 4 && digits != 8) || (cursor[digits] && cursor[digits] != '\n'))
        return -EBADMSG;
    *id = id_from_parts(strtoull(cursor, NULL, 16), major, minor);
    *cores = (unsigned)count;
    return 0;
}
