/* kbase's folder in debugfs, and the texts in it. */
#pragma once

#include "collectors/gpu/gpu.h"

#define KBASE_MAX_CONTEXTS 256

/* Opens a file of this GPU's, and tells the folder that it was in. */
int kbase_debugfs_open(struct kernel *kernel, const struct gpu *gpu, const char *file,
                       enum source_kind kind, struct source **source,
                       char folder[KERNEL_PATH_SIZE]);

/* The running totals of dvfs_utilization, in units of 256 ns. */
struct kbase_utilization {
    uint32_t busy, idle;
};

int kbase_parse_utilization(const char *text, struct kbase_utilization *utilization);

struct kbase_context {
    int pid;       /* 0 if unknown */
    int64_t pages; /* negative if unknown */
};

/* The newest comes first. */
struct kbase_contexts {
    unsigned count;
    bool overflowed;
    struct kbase_context list[KBASE_MAX_CONTEXTS];
};

struct kbase_memory {
    uint64_t pages;
    bool has_pids; /* Arm's own form has none */
    struct kbase_contexts contexts;
};

/* One device's part of gpu_memory, which lists them all. -EBADMSG if it has none. */
int kbase_parse_memory(const char *text, const char *device, struct kbase_memory *memory);
/* Replaces the kernel addresses in gpu_memory. */
scrubber kbase_scrub_memory;

/* The names in ctx/, as kernel_list() gives them. They tell the pids, and no pages. */
void kbase_parse_context_names(const char *names, size_t length, struct kbase_contexts *contexts);
/* Gives those contexts the pages of a table without pids, as far as their order leaves no doubt. */
void kbase_pair_contexts(struct kbase_contexts *named, const struct kbase_contexts *table,
                         int own_pid);
