#include "collectors/kernel/live.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static int perf_event_open(const struct kernel_call *call, unsigned long flags)
{
    int leader = call->other ? call->other->fd : -1;

    return (int)or_errno(
        syscall(SYS_perf_event_open, call->attr, -1, (int)call->number, leader, flags));
}

int live_open_perf(const struct kernel_call *call)
{
    int fd = perf_event_open(call, PERF_FLAG_FD_CLOEXEC);

    if (fd != -EINVAL)
        return fd;
    /* Linux 3.10 does not know the flag. */
    fd = perf_event_open(call, 0);
    if (fd >= 0)
        (void)fcntl(fd, F_SETFD, FD_CLOEXEC);
    return fd;
}

int live_map_ring(struct source *source, size_t size)
{
    size_t page = (size_t)getpagesize();
    size_t whole = page + GREATER(size, page);
    /* Writable, so that the kernel respects our tail and counts what it cannot store. */
    void *mapping = mmap(NULL, whole, PROT_READ | PROT_WRITE, MAP_SHARED, source->fd, 0);

    if (mapping == MAP_FAILED)
        return -errno;
    source->mapping = mapping;
    source->mapping_size = whole;
    return 0;
}

ssize_t live_read_ring(struct source *source, void *bytes, size_t size)
{
    struct perf_event_mmap_page *control = source->mapping;

    if (!control)
        return -EINVAL;
    size_t page = (size_t)getpagesize(), ring_size = source->mapping_size - page;
    const char *ring = (const char *)source->mapping + page;
    uint64_t tail = control->data_tail;
    /* A 32-bit kernel keeps only the low half of the head. */
    size_t waiting = (uint32_t)(__atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE) - tail);
    size_t taken = waiting;

    if (waiting > ring_size)
        return -EBADMSG;
    if (waiting > size) {
        struct perf_event_header header;

        /* Records are multiples of 8 bytes, so a header is never split by the ring's end. */
        for (taken = 0;; taken += header.size) {
            memcpy(&header, ring + ((tail + taken) & (ring_size - 1)), sizeof(header));
            if (header.size == 0 || taken + header.size > size)
                break;
        }
        if (taken == 0)
            return -EOVERFLOW;
    }
    if (taken == 0)
        return 0;
    size_t start = tail & (ring_size - 1), before_end = LESSER(taken, ring_size - start);
    memcpy(bytes, ring + start, before_end);
    memcpy((char *)bytes + before_end, ring, taken - before_end);
    __atomic_store_n(&control->data_tail, tail + taken, __ATOMIC_RELEASE);
    return (ssize_t)taken;
}
