#include "collectors/apps/nodes.h"

#include <limits.h>
#include <string.h>

#include "common/text.h"

void nodes_find(struct nodes *nodes, struct kernel *kernel, const struct gpu *gpu)
{
    char names[512];
    ssize_t length = kernel_list(kernel, names, sizeof(names), "%s/drm", gpu->path);

    /* The nodes can belong to another device than the GPU, as with msm. */
    if (length <= 0)
        length = kernel_list(kernel, names, sizeof(names), "/sys/class/drm/%s/device/drm",
                             text_basename(gpu->node));
    text_copy(nodes->names[0], sizeof(nodes->names[0]), text_basename(gpu->node));
    nodes->count = 1;
    FOR_EACH_NAME (name, names, length) {
        if (text_after(name, "card") && nodes->count < COUNT_OF(nodes->names))
            text_copy(nodes->names[nodes->count++], sizeof(nodes->names[0]), name);
    }
}

int nodes_descriptor(const struct nodes *nodes, const char *line)
{
    uint64_t fd;

    if (!text_take_u64(&line, &fd) || fd > INT_MAX)
        return -1;
    const char *name = text_after(line, " /dev/dri/");
    for (unsigned i = 0; name && i < nodes->count; i++) {
        const char *end = text_after(name, nodes->names[i]);

        if (end && (*end == '\n' || !*end))
            return (int)fd;
    }
    return -1;
}

void debugfs_path(const struct gpu *gpu, const char *file, char path[KERNEL_PATH_SIZE])
{
    const char *name = text_basename(gpu->node);

    text_format(path, KERNEL_PATH_SIZE, "/sys/kernel/debug/dri/%s/%s",
                name + strcspn(name, "0123456789"), file);
}
