/* The far side of the seam: what the live system, a capture and a test each implement. */
#pragma once

#include <stdatomic.h>

#include "collectors/kernel/kernel.h"

enum kernel_operation {
    /* These have no source, and `name` is a path or a fixed word. */
    KERNEL_READ_PATH,
    KERNEL_LIST,
    KERNEL_RESOLVE,
    KERNEL_WRITE, /* in: text */
    KERNEL_GPU_DESCRIPTORS,
    KERNEL_RELEASE,
    KERNEL_SUSPENDED, /* the answer is an int64_t */

    KERNEL_OPEN,
    KERNEL_OPEN_PERF, /* in: attr, number (the CPU), other (the leader) */
    KERNEL_ADOPT,     /* in: number (the descriptor) */
    KERNEL_CLOSE,     /* follows every opening that succeeded */
    KERNEL_READ,
    KERNEL_READ_BYTES,
    KERNEL_IOCTL, /* in and out: ioctl */
    KERNEL_DRM_VERSION,
    KERNEL_POLL,       /* in: number (the timeout) */
    KERNEL_MAP,        /* in: number (the size) */
    KERNEL_VIEW,       /* in: number (the offset), capacity; out: view */
    KERNEL_SHARE_RING, /* in: other */
    KERNEL_SET_FILTER, /* in: text */
    KERNEL_READ_RING,
};

struct source {
    struct kernel *kernel;
    enum source_kind kind;
    int64_t time_ns;
    scrubber *scrub;
    const void *scrub_context;
    /* These belong to the back end. */
    int fd;
    void *mapping;
    size_t mapping_size;
    char name[];
};

struct kernel_call {
    enum kernel_operation operation;
    const char *name;
    struct source *source;

    const char *text;
    int64_t number;
    struct source *other;
    struct perf_event_attr *attr;
    const struct ioctl_request *ioctl;

    /* Where there is an answer, the call returns its size; -EOVERFLOW if that passes capacity. */
    void *answer;
    size_t capacity;
    const void *view;
    /* A back end that replays sets this. Otherwise the seam takes the time after the call. */
    int64_t time_ns;
};

/* One round of the scheduler, in which the collectors that are due run. */
struct pass {
    int64_t time_ns;
    bool forced;  /* every collector runs, due or not */
    bool rewound; /* a replay has started again, so all baselines are void */
};

/* A back end has this as its first member. Calls can come from several threads at once. */
struct kernel {
    ssize_t (*call)(struct kernel *kernel, struct kernel_call *call);
    int64_t (*now)(struct kernel *kernel);
    /* Optional: told of each pass as it begins. */
    void (*begin_pass)(struct kernel *kernel, const struct pass *pass);
    /* Only in a replay, which dictates the passes: moves its clock to the next one. */
    void (*next_pass)(struct kernel *kernel, struct pass *pass);
    void (*free)(struct kernel *kernel);
    atomic_uint shortages; /* counts the calls that failed for want of memory or descriptors */
};

int live_kernel_new(const char *rootfs, struct kernel **kernel);
/* Accepts NULL. */
void kernel_free(struct kernel *kernel);
