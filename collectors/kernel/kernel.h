/*
 * The seam: all that collectors ask of the kernel. Behind it is the live system, a capture or a
 * test. Paths are absolute as the board sees them; --path.rootfs is applied behind the seam.
 * Every function returns a negative errno on failure.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/base.h"

#define KERNEL_PATH_SIZE 256

struct kernel;
struct source;
struct perf_event_attr;

/* CLOCK_MONOTONIC, or what stands in for it. */
int64_t kernel_now(struct kernel *kernel);
/* How long the system has spent suspended since it booted. */
int64_t kernel_suspended_ns(struct kernel *kernel);
/* The release from uname. */
ssize_t kernel_release(struct kernel *kernel, char *text, size_t size);

/*
 * Single looks at a path, given as a printf format. The text is terminated and its length is
 * returned; -EOVERFLOW if it does not fit.
 */
ssize_t kernel_read(struct kernel *kernel, char *text, size_t size, const char *path, ...)
    PRINTF_LIKE(4);
/* The first line, without white space at its end. */
ssize_t kernel_read_line(struct kernel *kernel, char *text, size_t size, const char *path, ...)
    PRINTF_LIKE(4);
/* A file that holds one decimal number and nothing else; -EBADMSG otherwise. */
int kernel_read_number(struct kernel *kernel, int64_t *value, const char *path, ...) PRINTF_LIKE(3);
/* The names in a directory, in version order, each terminated. Walk them with FOR_EACH_NAME. */
ssize_t kernel_list(struct kernel *kernel, char *names, size_t size, const char *path, ...)
    PRINTF_LIKE(4);
/* The path with all links followed. */
ssize_t kernel_resolve(struct kernel *kernel, char *text, size_t size, const char *path, ...)
    PRINTF_LIKE(4);
/* 0 if something is at the path, else a negative errno. */
int kernel_find(struct kernel *kernel, const char *path, ...) PRINTF_LIKE(2);
/* Only collectors/switches.c and the owner of a switch write. */
int kernel_write(struct kernel *kernel, const char *text, const char *path, ...) PRINTF_LIKE(3);
/* A line "FD TARGET" for each descriptor of the process that is open on a GPU's device node. */
ssize_t kernel_gpu_descriptors(struct kernel *kernel, char *text, size_t size, int pid);

#define FOR_EACH_NAME(name, names, length)                                                         \
    for (const char *(name) = (names); (name) - (names) < (length); (name) += strlen(name) + 1)

enum source_kind {
    SOURCE_ATTRIBUTE, /* a file that one read returns whole, as in sysfs: one system call */
    SOURCE_FILE,      /* a file that has to be read until it ends */
    SOURCE_DEVICE,    /* a device node, for ioctls */
    SOURCE_WATCH,     /* reading gives bytes if the path was opened since the last read */
    SOURCE_PERF,      /* from source_open_perf() */
    SOURCE_LOG,       /* /dev/kmsg from its end: each read of bytes gives a record, or none */
    SOURCE_BARRIER,   /* whoever opens the path waits until this is closed; polling shows them */
};

/* A source stays open between samples. Its path is its name in a capture. */
int source_open(struct kernel *kernel, struct source **source, enum source_kind kind,
                const char *path, ...) PRINTF_LIKE(4);
/* A system-wide perf event on one CPU. The name must be unique and the same on every run. */
int source_open_perf(struct kernel *kernel, struct source **source, struct perf_event_attr *attr,
                     int cpu, struct source *group_leader, const char *name, ...) PRINTF_LIKE(6);
/* Takes over a descriptor that an ioctl on the parent returned. */
int source_adopt(struct source *parent, struct source **source, int fd, const char *name);
/* Accepts NULL, and leaves NULL behind. */
void source_close(struct source **source);
/* The same, but the descriptor stays open until exit: where closing it would harm the kernel. */
void source_abandon(struct source **source);

/* When the last answer from this source was given. */
int64_t source_time(const struct source *source);

/* The whole contents as terminated text; -EOVERFLOW if they do not fit. */
ssize_t source_read(struct source *source, char *text, size_t size);
int source_read_number(struct source *source, int64_t *value);
/* One read() of a perf event, a watch or a log. */
ssize_t source_read_bytes(struct source *source, void *bytes, size_t size);

struct ioctl_request {
    const char *name; /* tells this question from others in a capture, such as "GET_PARAM 2" */
    unsigned long number;
    void *argument; /* read and written in place; NULL passes `value` itself */
    size_t argument_size;
    unsigned long value;
    void *buffer; /* if any, its address goes into the u64 at pointer_offset of the argument */
    size_t buffer_size;
    size_t pointer_offset;
    size_t answer_size; /* how much of the buffer a capture keeps; 0 for all */
    bool is_increment;  /* it takes what it returns, as a dump does: a replay never repeats it */
};

/* What the ioctl returned. It is not retried on EINTR or EAGAIN. */
int source_ioctl(struct source *source, const struct ioctl_request *request);
/* A DRM driver's version as "major.minor.patch". */
ssize_t source_drm_version(struct source *source, char *text, size_t size);
/* 1 if there is something to read within the timeout, else 0. */
int source_poll(struct source *source, int timeout_ms);

/* Maps a device from offset 0, or gives a perf event a ring of this many bytes (a power of 2). */
int source_map(struct source *source, size_t size);
/* Lends out part of a device's mapping, until the next call on this source. */
int source_view(struct source *source, size_t offset, size_t size, const void **bytes);

/* Sends this event's records to the ring of another on the same CPU. */
int source_share_ring(struct source *source, struct source *ring_owner);
int source_set_filter(struct source *source, const char *filter);
/* Takes whole perf records out of the ring, as many as fit. 0 when it is empty. */
ssize_t source_read_ring(struct source *source, void *bytes, size_t size);

/*
 * A source whose answers hold kernel pointers names a scrubber. A capture calls it on a copy of
 * each answer, and it replaces every pointer by token(tokens, pointer), a small stable number.
 */
struct scrubbing {
    uint64_t (*token)(void *tokens, uint64_t pointer);
    void *tokens;
};
typedef void scrubber(const void *context, const struct scrubbing *scrubbing, uint8_t *bytes,
                      size_t size);
void source_set_scrubber(struct source *source, scrubber *scrub, const void *context);
