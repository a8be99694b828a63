/* Opening /dev/mali makes us a client of the GPU, so it is asked only where debugfs will not do. */
#include "collectors/utgard/identify.h"

#include <errno.h>

#include "collectors/utgard/parse.h"
#include "common/text.h"

#define PP_NUMBER_OF_CORES_GET 0x80108401UL
#define PP_CORE_VERSION_GET 0x80108402UL
#define MOST_CORES 8

static const struct {
    uint32_t product;
    const char *name;
} models[] = {
    {0xc807, "Mali-200"}, {0xce07, "Mali-300"}, {0xcd07, "Mali-400"},
    {0xcf07, "Mali-450"}, {0xcf08, "Mali-470"},
};

static int ask_debugfs(struct kernel *kernel, struct gpu_identity *identity)
{
    char version[32];
    int64_t cores = 0;
    int error = (int)kernel_read_line(kernel, version, sizeof(version), UTGARD_DEBUGFS "/version");

    if (error >= 0)
        error = kernel_read_number(kernel, &cores, UTGARD_DEBUGFS "/pp/num_cores_total");
    if (error < 0)
        return error;
    for (size_t i = 0; i < COUNT_OF(models) && cores > 0 && cores <= MOST_CORES; i++) {
        if (text_after(version, models[i].name)) {
            (void)text_copy(identity->model, sizeof(identity->model), models[i].name);
            identity->cores = (unsigned)cores;
            return 0;
        }
    }
    return -EBADMSG;
}

static int ask(struct source *node, const char *name, unsigned long number, uint32_t *value)
{
    struct {
        uint64_t context;
        uint32_t value, other;
    } argument = {0};
    int result = source_ioctl(node, &(struct ioctl_request){.name = name,
                                                            .number = number,
                                                            .argument = &argument,
                                                            .argument_size = sizeof(argument)});

    *value = argument.value;
    return LESSER(result, 0);
}

static int ask_node(struct kernel *kernel, const struct gpu *gpu, struct gpu_identity *identity)
{
    struct source *node = NULL;
    uint32_t version = 0, cores = 0;
    int error = source_open(kernel, &node, SOURCE_DEVICE, "%s", gpu->node);

    if (error >= 0)
        error = ask(node, "PP_CORE_VERSION_GET", PP_CORE_VERSION_GET, &version);
    if (error >= 0)
        error = ask(node, "PP_NUMBER_OF_CORES_GET", PP_NUMBER_OF_CORES_GET, &cores);
    source_close(&node);
    if (error < 0)
        return error;
    for (size_t i = 0; i < COUNT_OF(models); i++)
        if (models[i].product == version >> 16)
            (void)text_copy(identity->model, sizeof(identity->model), models[i].name);
    identity->cores = cores <= MOST_CORES ? cores : 0;
    return 0;
}

int identify_utgard(struct kernel *kernel, const struct gpu *gpu, struct gpu_identity *identity)
{
    (void)text_copy(identity->architecture, sizeof(identity->architecture), "Utgard");
    if (kernel_read_line(kernel, identity->driver_version, sizeof(identity->driver_version),
                         "/sys/module/mali/version") < 0)
        identity->driver_version[0] = '\0';
    return ask_debugfs(kernel, identity) == 0 ? 0 : ask_node(kernel, gpu, identity);
}
