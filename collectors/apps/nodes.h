/* The ways into a DRM device: its render node, its card node, and its folder in debugfs. */
#pragma once

#include "collectors/gpu/gpu.h"

struct nodes {
    unsigned count;
    char names[2][24];
};

void nodes_find(struct nodes *nodes, struct kernel *kernel, const struct gpu *gpu);
/* The descriptor in a line from kernel_gpu_descriptors(), or -1 if it is open on another device. */
int nodes_descriptor(const struct nodes *nodes, const char *line);
void debugfs_path(const struct gpu *gpu, const char *file, char path[KERNEL_PATH_SIZE]);
