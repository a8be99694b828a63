#include "collectors/kernel/live.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <xf86drm.h>

#include "common/clock.h"
#include "common/text.h"

struct live {
    struct kernel kernel;
    char root[KERNEL_PATH_SIZE]; /* empty for "/" */
};

ssize_t live_answer_text(struct kernel_call *call, const char *text)
{
    return text_copy(call->answer, call->capacity, text) ? (ssize_t)strlen(text) : -EOVERFLOW;
}

static int open_watch(const char *path)
{
    int fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);

    if (fd < 0)
        return -errno;
    if (inotify_add_watch(fd, path, IN_OPEN) < 0) {
        int error = -errno;

        (void)close(fd);
        return error;
    }
    return fd;
}

/*
 * A lease, on a file that is never written. Its signal is one that is ignored by default.
 * fanotify can hold an opener too, but Debian's kernels are tainted by that.
 */
static int open_barrier(const char *path)
{
    int fd = (int)or_errno(open(path, O_WRONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW));

    if (fd >= 0 && (fcntl(fd, F_SETSIG, SIGURG) < 0 || fcntl(fd, F_SETLEASE, F_WRLCK) < 0)) {
        int error = -errno;

        (void)close(fd);
        return error;
    }
    return fd;
}

static int open_log(const char *path)
{
    int fd = (int)or_errno(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));

    if (fd >= 0 && lseek(fd, 0, SEEK_END) < 0) {
        int error = -errno;

        (void)close(fd);
        return error;
    }
    return fd;
}

static int open_path(const char *path, const char *name, enum source_kind kind)
{
    if (kind == SOURCE_LOG)
        return open_log(path);
    if (kind == SOURCE_BARRIER)
        return open_barrier(path);
    if (kind == SOURCE_WATCH)
        return open_watch(path);
    return (int)or_errno(
        open(path, kind == SOURCE_DEVICE ? O_RDWR | O_CLOEXEC : live_read_flags(name)));
}

static int keep(struct source *source, int fd)
{
    source->fd = fd;
    return fd < 0 ? fd : 0;
}

static int close_source(struct source *source)
{
    if (source->mapping)
        (void)munmap(source->mapping, source->mapping_size);
    return (int)or_errno(close(source->fd));
}

static ssize_t read_bytes(struct source *source, struct kernel_call *call)
{
    ssize_t result = or_errno(read(source->fd, call->answer, call->capacity));

    return result == -EAGAIN ? 0 : result;
}

static int send_ioctl(int fd, const struct ioctl_request *request)
{
    if (!request->argument)
        return (int)or_errno(ioctl(fd, request->number, request->value));
    if (request->buffer) {
        uint64_t address = (uintptr_t)request->buffer;

        memcpy((char *)request->argument + request->pointer_offset, &address, sizeof(address));
    }
    return (int)or_errno(ioctl(fd, request->number, request->argument));
}

static ssize_t drm_version(int fd, struct kernel_call *call)
{
    char text[48];
    drmVersionPtr version = drmGetVersion(fd);

    if (!version)
        return -ENOTTY;
    (void)text_format(text, sizeof(text), "%d.%d.%d", version->version_major,
                      version->version_minor, version->version_patchlevel);
    drmFreeVersion(version);
    return live_answer_text(call, text);
}

static int poll_source(int fd, int timeout_ms)
{
    struct pollfd wanted = {.fd = fd, .events = POLLIN};

    if (poll(&wanted, 1, timeout_ms) < 0)
        return -errno;
    if (wanted.revents & POLLIN)
        return 1;
    return wanted.revents ? -EIO : 0;
}

static int map_device(struct source *source, size_t size)
{
    void *mapping = mmap(NULL, size, PROT_READ, MAP_PRIVATE, source->fd, 0);

    if (mapping == MAP_FAILED)
        return -errno;
    source->mapping = mapping;
    source->mapping_size = size;
    return 0;
}

static ssize_t view(const struct source *source, struct kernel_call *call)
{
    uint64_t offset = (uint64_t)call->number;

    if (offset > source->mapping_size || call->capacity > source->mapping_size - offset)
        return -EBADMSG;
    call->view = (const char *)source->mapping + offset;
    return (ssize_t)call->capacity;
}

static ssize_t release(struct kernel_call *call)
{
    struct utsname system;

    return uname(&system) < 0 ? -errno : live_answer_text(call, system.release);
}

static ssize_t suspended(struct kernel_call *call)
{
    /* No clock gives it directly, so keep the pair that no preemption came between. */
    int64_t ns = INT64_MAX;

    for (int attempt = 0; attempt < 2; attempt++) {
        int64_t awake_ns = clock_ns(CLOCK_MONOTONIC);
        int64_t difference = clock_ns(CLOCK_BOOTTIME) - awake_ns;

        ns = LESSER(ns, difference);
    }
    memcpy(call->answer, &ns, sizeof(ns));
    return sizeof(ns);
}

static ssize_t call_on_path(const struct live *live, struct kernel_call *call)
{
    char path[2 * KERNEL_PATH_SIZE];

    (void)text_format(path, sizeof(path), "%s%s", live->root, call->name);
    switch (call->operation) {
    case KERNEL_READ_PATH:
        return live_read_path(path, call);
    case KERNEL_LIST:
        return live_list(path, call);
    case KERNEL_RESOLVE:
        return live_resolve(live->root, path, call);
    case KERNEL_WRITE:
        return live_write(path, call->text);
    case KERNEL_GPU_DESCRIPTORS:
        return live_gpu_descriptors(path, call);
    case KERNEL_OPEN:
        return keep(call->source, open_path(path, call->name, call->source->kind));
    default:
        return -ENOSYS;
    }
}

static ssize_t live_call(struct kernel *kernel, struct kernel_call *call)
{
    struct source *source = call->source;

    switch (call->operation) {
    case KERNEL_RELEASE:
        return release(call);
    case KERNEL_SUSPENDED:
        return suspended(call);
    case KERNEL_OPEN_PERF:
        return keep(source, live_open_perf(call));
    case KERNEL_ADOPT:
        (void)fcntl((int)call->number, F_SETFD, FD_CLOEXEC);
        return keep(source, (int)call->number);
    case KERNEL_CLOSE:
        return close_source(source);
    case KERNEL_READ:
        if (source->kind == SOURCE_FILE)
            return live_read_to_end(source->fd, call);
        return or_errno(pread(source->fd, call->answer, call->capacity, 0));
    case KERNEL_READ_BYTES:
        return read_bytes(source, call);
    case KERNEL_IOCTL:
        return send_ioctl(source->fd, call->ioctl);
    case KERNEL_DRM_VERSION:
        return drm_version(source->fd, call);
    case KERNEL_POLL:
        if (source->kind == SOURCE_BARRIER)
            return fcntl(source->fd, F_GETLEASE) != F_WRLCK;
        return poll_source(source->fd, (int)call->number);
    case KERNEL_MAP:
        if (source->kind == SOURCE_PERF)
            return live_map_ring(source, (size_t)call->number);
        return map_device(source, (size_t)call->number);
    case KERNEL_VIEW:
        return view(source, call);
    case KERNEL_SHARE_RING:
        return or_errno(ioctl(source->fd, PERF_EVENT_IOC_SET_OUTPUT, call->other->fd));
    case KERNEL_SET_FILTER:
        return or_errno(ioctl(source->fd, PERF_EVENT_IOC_SET_FILTER, call->text));
    case KERNEL_READ_RING:
        return live_read_ring(source, call->answer, call->capacity);
    default:
        return call_on_path((const struct live *)kernel, call);
    }
}

static int64_t live_now(struct kernel *kernel)
{
    (void)kernel;
    return clock_ns(CLOCK_MONOTONIC);
}

static void live_free(struct kernel *kernel)
{
    free(kernel);
}

int live_kernel_new(const char *rootfs, struct kernel **kernel)
{
    char given[PATH_MAX], root[PATH_MAX];

    /* The slash makes a plain file an error. */
    (void)text_format(given, sizeof(given), "%s/", rootfs);
    if (!realpath(given, root))
        return -errno;
    if (strlen(root) >= KERNEL_PATH_SIZE)
        return -ENAMETOOLONG;
    struct live *live = calloc(1, sizeof(*live));
    if (!live)
        return -ENOMEM;
    live->kernel = (struct kernel){.call = live_call, .now = live_now, .free = live_free};
    if (strcmp(root, "/") != 0)
        (void)text_copy(live->root, sizeof(live->root), root);
    *kernel = &live->kernel;
    return 0;
}
