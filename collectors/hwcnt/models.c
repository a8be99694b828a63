#include "collectors/hwcnt/models.h"

/* Text is an offset into `strings`: pointers would need relocations several times their size. */
struct counter_row {
    uint16_t name, identity, unit, scale;
    uint8_t block, index;
};

struct formula_row {
    uint16_t identity, unit, text;
};

/* The first row that fits gives the name. A model's last row fits always. */
struct name_row {
    uint16_t name;
    uint8_t least_cores;
    bool needs_ray_tracing;
};

/* `members` lists the counter rows and the formula rows of each layout. */
struct gpu_model {
    uint16_t product_id, id_mask;
    uint16_t architecture, layout, first_name;
    uint16_t first_counter, counter_count, first_formula, formula_count;
    bool dumps_by_group;
};

#include "hwcnt_tables.inc"

enum {
    T600_ID = 0x6956,
    T600_ID_FROM_PANFROST = 0x0600,
    FEATURE_RAY_TRACING = 1 << 2,
};

/* The 16-bit product id of the tables, or 0. */
static unsigned product_id(uint64_t gpu_id)
{
    unsigned product = (gpu_id >> 16) & 0xffff;

    if (product >> 12 != 0xf)
        return product == T600_ID_FROM_PANFROST ? T600_ID : product;

    unsigned arch_major = (unsigned)(gpu_id >> 56);
    unsigned product_major = (gpu_id >> 32) & 0xff;
    if (arch_major > 0xf || product_major > 0xf)
        return 0;
    return arch_major << 12 | product_major;
}

const struct gpu_model *gpu_model_find(uint64_t gpu_id)
{
    unsigned product = product_id(gpu_id);

    for (size_t i = 0; i < sizeof models / sizeof *models; i++)
        if ((product & models[i].id_mask) == models[i].product_id)
            return &models[i];
    return NULL;
}

const char *gpu_model_name(const struct gpu_model *model, unsigned cores, uint64_t gpu_features)
{
    const struct name_row *row = &names[model->first_name];
    bool ray_tracing = gpu_features & FEATURE_RAY_TRACING;

    while (cores < row->least_cores || (row->needs_ray_tracing && !ray_tracing))
        row++;
    return &strings[row->name];
}

const char *gpu_model_architecture(const struct gpu_model *model)
{
    return &strings[model->architecture];
}

const char *gpu_model_layout(const struct gpu_model *model)
{
    return &strings[model->layout];
}

bool gpu_model_dumps_by_group(const struct gpu_model *model)
{
    return model->dumps_by_group;
}

const char *hwcnt_block_name(enum hwcnt_block block)
{
    static const char block_names[][sizeof "frontend"] = {"frontend", "tiler", "memory", "core"};

    return block_names[block];
}

size_t gpu_model_counter_count(const struct gpu_model *model)
{
    return model->counter_count;
}

struct hwcnt_counter gpu_model_counter(const struct gpu_model *model, size_t number)
{
    const struct counter_row *row = &counters[members[model->first_counter + number]];

    return (struct hwcnt_counter){
        .name = &strings[row->name],
        .identity = &strings[row->identity],
        .unit = &strings[row->unit],
        .block = (enum hwcnt_block)row->block,
        .index = row->index,
        .scale = row->scale,
    };
}

size_t gpu_model_formula_count(const struct gpu_model *model)
{
    return model->formula_count;
}

struct hwcnt_formula gpu_model_formula(const struct gpu_model *model, size_t number)
{
    const struct formula_row *row = &formulas[members[model->first_formula + number]];

    return (struct hwcnt_formula){
        .identity = &strings[row->identity],
        .unit = &strings[row->unit],
        .text = &strings[row->text],
    };
}
