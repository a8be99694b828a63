/* The parts of the live back end. Paths here already have the root in front. */
#pragma once

#include <errno.h>

#include "collectors/kernel/backend.h"

static inline ssize_t or_errno(ssize_t result)
{
    return result < 0 ? -errno : result;
}

ssize_t live_answer_text(struct kernel_call *call, const char *text);

ssize_t live_read_to_end(int fd, struct kernel_call *call);
int live_read_flags(const char *name);
ssize_t live_read_path(const char *path, struct kernel_call *call);
ssize_t live_list(const char *path, struct kernel_call *call);
ssize_t live_resolve(const char *root, const char *path, struct kernel_call *call);
ssize_t live_write(const char *path, const char *text);
ssize_t live_gpu_descriptors(const char *path, struct kernel_call *call);

int live_open_perf(const struct kernel_call *call);
int live_map_ring(struct source *source, size_t size);
ssize_t live_read_ring(struct source *source, void *bytes, size_t size);
