#include "collectors/gpu/identify_drm.h"

#include <stddef.h>
#include <string.h>

#include "common/text.h"

/* Older libdrm and kernel headers lack these drivers. The layouts are the same on 32 bits. */
#define PANFROST_GET_PARAM 0xc0106444UL
#define PANTHOR_DEV_QUERY 0xc0106440UL
#define LIMA_GET_PARAM 0xc0106440UL

enum {
    PANFROST_PRODUCT = 0,
    PANFROST_REVISION = 1,
    PANFROST_SHADER_PRESENT = 2,
    PANFROST_L2_PRESENT = 4,
    PANFROST_L2_FEATURES = 8,
    PANFROST_MEM_FEATURES = 11,
    PANFROST_PARAM_COUNT,
    LIMA_GPU_ID = 0,
    LIMA_PP_COUNT = 1,
};

struct panthor_query {
    uint32_t type, size;
    uint64_t pointer;
};

/* A driver with a shorter struct zeroes the rest, and one with a longer struct cuts it. */
struct panthor_gpu_info {
    uint32_t gpu_id, gpu_revision, csf_id, l2_features, tiler_features, mem_features;
    uint32_t not_used[12];
    uint64_t shader_present, l2_present, tiler_present;
    uint32_t core_features, padding;
    uint64_t gpu_features;
};
_Static_assert(offsetof(struct panthor_gpu_info, shader_present) == 72, "as in panthor_drm.h");
_Static_assert(sizeof(struct panthor_gpu_info) == 112, "as in panthor_drm.h");

typedef int question(struct source *node, struct gpu_identity *identity);

static int get_param(struct source *node, unsigned long number, uint32_t param, uint64_t *value)
{
    struct {
        uint32_t param, padding;
        uint64_t value;
    } argument = {.param = param};
    char name[32];

    (void)text_format(name, sizeof(name), "GET_PARAM %u", param);
    int result = source_ioctl(node, &(struct ioctl_request){.name = name,
                                                            .number = number,
                                                            .argument = &argument,
                                                            .argument_size = sizeof(argument)});
    *value = argument.value;
    return result;
}

static void set_memory_system(struct gpu_identity *identity, uint64_t l2_features,
                              uint64_t mem_features)
{
    identity->l2_slices = (unsigned)(mem_features >> 8 & 15) + 1;
    identity->core_groups = (unsigned)__builtin_popcountll(identity->l2_present);
    identity->bus_bytes = gpu_bus_bytes((uint32_t)l2_features);
}

static int ask_panfrost(struct source *node, struct gpu_identity *identity)
{
    static const uint32_t wanted[] = {PANFROST_PRODUCT,        PANFROST_REVISION,
                                      PANFROST_SHADER_PRESENT, PANFROST_L2_PRESENT,
                                      PANFROST_L2_FEATURES,    PANFROST_MEM_FEATURES};
    uint64_t params[PANFROST_PARAM_COUNT] = {0};

    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        int result = get_param(node, PANFROST_GET_PARAM, wanted[i], &params[wanted[i]]);

        if (result < 0)
            return result;
    }
    identity->id = params[PANFROST_PRODUCT] << 16 | (params[PANFROST_REVISION] & 0xffff);
    identity->shader_present = params[PANFROST_SHADER_PRESENT];
    identity->l2_present = params[PANFROST_L2_PRESENT];
    set_memory_system(identity, params[PANFROST_L2_FEATURES], params[PANFROST_MEM_FEATURES]);
    return 0;
}

static int ask_panthor(struct source *node, struct gpu_identity *identity)
{
    struct panthor_gpu_info info = {0};
    struct panthor_query query = {.size = sizeof(info)};
    int result = source_ioctl(
        node, &(struct ioctl_request){.name = "DEV_QUERY GPU_INFO",
                                      .number = PANTHOR_DEV_QUERY,
                                      .argument = &query,
                                      .argument_size = sizeof(query),
                                      .buffer = &info,
                                      .buffer_size = sizeof(info),
                                      .pointer_offset = offsetof(struct panthor_query, pointer)});

    if (result < 0)
        return result;
    identity->id = info.gpu_id;
    identity->features = info.gpu_features;
    identity->shader_present = info.shader_present;
    identity->l2_present = info.l2_present;
    set_memory_system(identity, info.l2_features, info.mem_features);
    return 0;
}

static int ask_lima(struct source *node, struct gpu_identity *identity)
{
    static const char *const models[] = {"", "Mali-400", "Mali-450"};
    uint64_t id, processors;
    int result = get_param(node, LIMA_GET_PARAM, LIMA_GPU_ID, &id);

    if (result < 0)
        return result;
    result = get_param(node, LIMA_GET_PARAM, LIMA_PP_COUNT, &processors);
    if (result < 0)
        return result;
    (void)text_copy(identity->model, sizeof(identity->model),
                    id < COUNT_OF(models) ? models[id] : "");
    (void)text_copy(identity->architecture, sizeof(identity->architecture), "Utgard");
    identity->cores = (unsigned)processors;
    return 0;
}

/* The node pins the driver, so it is open only for the questions. */
static int identify(struct kernel *kernel, const struct gpu *gpu, struct gpu_identity *identity,
                    question *ask)
{
    struct source *node;
    int result = source_open(kernel, &node, SOURCE_DEVICE, "%s", gpu->node);

    if (result < 0)
        return result;
    result =
        (int)source_drm_version(node, identity->driver_version, sizeof(identity->driver_version));
    if (ask)
        result = ask(node, identity);
    source_close(&node);
    return LESSER(result, 0);
}

int identify_panfrost(struct kernel *kernel, const struct gpu *gpu, struct gpu_identity *identity)
{
    return identify(kernel, gpu, identity, ask_panfrost);
}

int identify_panthor(struct kernel *kernel, const struct gpu *gpu, struct gpu_identity *identity)
{
    return identify(kernel, gpu, identity, ask_panthor);
}

int identify_lima(struct kernel *kernel, const struct gpu *gpu, struct gpu_identity *identity)
{
    return identify(kernel, gpu, identity, ask_lima);
}

/* No ioctl is common to other makers' drivers, so the model is what the bus calls the device. */
int identify_other_drm(struct kernel *kernel, const struct gpu *gpu, struct gpu_identity *identity)
{
    char uevent[2048];

    if (kernel_read(kernel, uevent, sizeof(uevent), "%s/uevent", gpu->path) > 0) {
        for (const char *line = uevent; line; line = text_next_line(line)) {
            const char *model = text_after(line, "OF_COMPATIBLE_0=");

            if (model || (model = text_after(line, "PCI_ID=")))
                (void)text_format(identity->model, sizeof(identity->model), "%.*s",
                                  (int)strcspn(model, "\n"), model);
        }
    }
    return identify(kernel, gpu, identity, NULL);
}
