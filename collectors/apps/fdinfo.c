#include "collectors/apps/fdinfo.h"

#include <errno.h>
#include <string.h>

#include "common/text.h"

enum key {
    KEY_ID,
    KEY_MOUNT,
    KEY_INODE,
    KEY_CAPACITY,
    KEY_TIME,
    KEY_CYCLES,
    KEY_TOTAL_CYCLES,
    KEY_CURRENT_HERTZ,
    KEY_TOP_HERTZ,
    KEY_RESIDENT,
    KEY_OLD_RESIDENT,
    KEY_ALLOCATED,
    KEY_SHARED,
    KEY_COUNT
};

/* The first that matches wins. What follows a prefix is an engine or a memory region. */
static const struct {
    const char *prefix;
    enum key key;
} keys[] = {
    {"drm-engine-capacity-", KEY_CAPACITY},
    {"drm-engine-", KEY_TIME},
    {"drm-cycles-", KEY_CYCLES},
    {"drm-maxfreq-", KEY_TOP_HERTZ},
    {"drm-curfreq-", KEY_CURRENT_HERTZ},
    {"drm-total-cycles-", KEY_TOTAL_CYCLES},
    {"drm-total-", KEY_ALLOCATED},
    {"drm-shared-", KEY_SHARED},
    {"drm-resident-", KEY_RESIDENT},
    {"drm-memory-", KEY_OLD_RESIDENT},
    {"drm-client-id:", KEY_ID},
    {"panthor-resident-", KEY_RESIDENT}, /* heaps and rings, which the standard key leaves out */
    {"mnt_id:", KEY_MOUNT},
    {"ino:", KEY_INODE},
};

static const struct {
    const char *text;
    double factor;
} units[] = {
    {"\n", 1},    {" ns\n", 1},    {" KiB\n", 1024}, {" MiB\n", 1024 * 1024},
    {" Hz\n", 1}, {" KHz\n", 1e3}, {" MHz\n", 1e6},
};

static const struct {
    const char *name;
    enum engine kind;
} engine_kinds[] = {
    /* panfrost, which runs compute jobs in the second slot too */
    {"fragment", ENGINE_FRAGMENT},
    {"vertex-tiler", ENGINE_VERTEX_COMPUTE},
    /* i915 */
    {"render", ENGINE_RENDER},
    {"copy", ENGINE_COPY},
    {"video", ENGINE_VIDEO},
    {"video-enhance", ENGINE_VIDEO},
    {"compute", ENGINE_COMPUTE},
    /* xe */
    {"rcs", ENGINE_RENDER},
    {"bcs", ENGINE_COPY},
    {"vcs", ENGINE_VIDEO},
    {"vecs", ENGINE_VIDEO},
    {"ccs", ENGINE_COMPUTE},
    /* amdgpu, with "compute" */
    {"gfx", ENGINE_RENDER},
    {"dma", ENGINE_COPY},
    {"dec", ENGINE_VIDEO},
    {"enc", ENGINE_VIDEO},
    {"enc_1", ENGINE_VIDEO},
    {"jpeg", ENGINE_VIDEO},
    {"vpe", ENGINE_VIDEO},
    /* v3d, with "render" */
    {"bin", ENGINE_VERTEX},
    {"tfu", ENGINE_COPY},
    {"csd", ENGINE_COMPUTE},
    {"cpu", ENGINE_COUNT},
};

enum engine fdinfo_engine_kind(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(engine_kinds); i++)
        if (strcmp(name, engine_kinds[i].name) == 0)
            return engine_kinds[i].kind;
    return ENGINE_ANY;
}

struct parsing {
    struct fdinfo info;
    bool seen[KEY_COUNT];
    double sums[KEY_COUNT];
};

static struct fdinfo_engine *engine_named(struct fdinfo *info, const char *key_rest)
{
    char name[sizeof(info->engines[0].name)];

    text_copy(name, LESSER(sizeof(name), strcspn(key_rest, ":") + 1), key_rest);
    for (unsigned i = 0; i < info->engine_count; i++)
        if (strcmp(info->engines[i].name, name) == 0)
            return &info->engines[i];
    if (info->engine_count == FDINFO_MAX_ENGINES)
        return NULL;
    struct fdinfo_engine *engine = &info->engines[info->engine_count++];
    text_copy(engine->name, sizeof(engine->name), name);
    engine->capacity = 1;
    return engine;
}

static void set_engine_value(struct fdinfo_engine *engine, enum key key, uint64_t value)
{
    if (!engine)
        return;
    if (key == KEY_TIME)
        engine->time_ns = value;
    else if (key == KEY_CYCLES)
        engine->cycles = value;
    else if (key == KEY_TOTAL_CYCLES)
        engine->total_cycles = value;
    else
        engine->capacity = GREATER(value, 1);
    engine->has_time |= key == KEY_TIME;
    engine->has_cycles |= key == KEY_TOTAL_CYCLES;
}

static bool take_value(struct parsing *parsing, enum key key, const char *line, const char *rest)
{
    struct fdinfo *info = &parsing->info;
    const char *cursor = line + strcspn(line, ":\n");
    size_t unit = 0;
    uint64_t value;

    if (*cursor++ != ':' || !text_take_u64(&cursor, &value))
        return false;
    while (!text_after(cursor, units[unit].text))
        if (++unit == COUNT_OF(units))
            return false;
    double scaled = (double)value * units[unit].factor;
    parsing->seen[key] = true;
    parsing->sums[key] += scaled;
    if (key == KEY_ID)
        info->id = value;
    else if (key == KEY_MOUNT)
        info->mount = value;
    else if (key == KEY_INODE)
        info->inode = value;
    else if (key == KEY_CURRENT_HERTZ)
        info->current_hertz = GREATER(info->current_hertz, scaled);
    else if (key == KEY_TOP_HERTZ)
        info->top_hertz = GREATER(info->top_hertz, scaled);
    else if (key <= KEY_TOTAL_CYCLES)
        set_engine_value(engine_named(info, rest), key, value);
    return true;
}

static bool take_line(struct parsing *parsing, const char *line)
{
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const char *rest = *line == *keys[i].prefix ? text_after(line, keys[i].prefix) : NULL;

        if (rest)
            return take_value(parsing, keys[i].key, line, rest);
    }
    return true;
}

int fdinfo_parse(const char *text, struct fdinfo *info)
{
    struct parsing parsing = {.info.memory_bytes = -1};

    if (!strchr(text, ':') || text[strlen(text) - 1] != '\n')
        return -EBADMSG;
    for (const char *line = text; line; line = text_next_line(line))
        if (!take_line(&parsing, line))
            return -EBADMSG;
    /* What is backed by pages is best: heaps are allocated far larger than they ever grow. */
    for (enum key key = KEY_ALLOCATED; key >= KEY_RESIDENT; key--)
        if (parsing.seen[key])
            parsing.info.memory_bytes = parsing.sums[key];
    parsing.info.shared_bytes =
        GREATER(0, LESSER(parsing.sums[KEY_SHARED], parsing.info.memory_bytes));
    parsing.info.has_id = parsing.seen[KEY_ID];
    *info = parsing.info;
    return 0;
}
