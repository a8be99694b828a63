#include "collectors/kernel/capture_privacy.h"

#include <fnmatch.h>
#include <string.h>

#include "common/text.h"

/* After the name in /proc/PID/stat come fields 3 to 25, and then addresses. */
#define STAT_FIELDS_KEPT 23

static bool matches(const char *pattern, const char *name)
{
    return fnmatch(pattern, name, 0) == 0;
}

bool privacy_admits(struct privacy *privacy, const struct kernel_call *call, ssize_t result)
{
    if (matches("/proc/*cmdline", call->name) || matches("/proc/*/environ", call->name))
        return false;
    if (!matches("/proc/[0-9]*/*", call->name))
        return true;
    const char *pid = text_after(call->name, "/proc/");
    size_t length = strcspn(pid, "/");
    /* Any process is asked for these two. All that is kept of a status is its Tgid. */
    if (matches("/proc/*/status", call->name))
        return result >= 0;
    if (result > 0 || call->operation != KERNEL_GPU_DESCRIPTORS)
        return numbering_add(&privacy->gpu_users, pid, length) != 0;
    return numbering_find(&privacy->gpu_users, pid, length) != 0;
}

typedef bool item_test(const void *context, const uint8_t *item, size_t size);

/* Keeps the items that pass, each with its terminator. */
static size_t keep_items(uint8_t *bytes, size_t size, uint8_t terminator, item_test *keep,
                         const void *context)
{
    size_t kept = 0;

    for (size_t at = 0, length; at < size; at += length) {
        const uint8_t *end = memchr(bytes + at, terminator, size - at);

        length = end ? (size_t)(end - (bytes + at)) + 1 : size - at;
        if (keep(context, bytes + at, length - (end != NULL))) {
            memmove(bytes + kept, bytes + at, length);
            kept += length;
        }
    }
    return kept;
}

static bool starts_with(const void *prefix, const uint8_t *line, size_t size)
{
    return size >= strlen(prefix) && memcmp(line, prefix, strlen(prefix)) == 0;
}

static bool starts_otherwise(const void *prefix, const uint8_t *line, size_t size)
{
    return !starts_with(prefix, line, size);
}

static bool mounts_kernel_files(const void *context, const uint8_t *line, size_t size)
{
    (void)context;
    return memmem(line, size, " tracefs ", 9) || memmem(line, size, " debugfs ", 9);
}

static bool is_gpu_user(const void *gpu_users, const uint8_t *name, size_t size)
{
    return numbering_find(gpu_users, name, size) != 0;
}

static size_t without_addresses(uint8_t *stat, size_t size)
{
    const uint8_t *name_end = memrchr(stat, ')', size);
    unsigned blanks = 0;

    for (size_t at = name_end ? (size_t)(name_end - stat) : size; at < size; at++) {
        if (stat[at] == ' ' && ++blanks > STAT_FIELDS_KEPT) {
            stat[at] = '\n';
            return at + 1;
        }
    }
    return size;
}

static uint64_t token_for(void *pointers, uint64_t pointer)
{
    return pointer ? numbering_add(pointers, &pointer, sizeof(pointer)) : 0;
}

size_t privacy_clean(struct privacy *privacy, const struct kernel_call *call, uint8_t *bytes,
                     size_t size)
{
    const struct source *source = call->source;

    if (source && source->scrub && size > 0)
        source->scrub(source->scrub_context, &(struct scrubbing){token_for, &privacy->pointers},
                      bytes, size);
    if (call->operation != KERNEL_READ && call->operation != KERNEL_READ_PATH)
        return size;
    if (matches("/proc/cpuinfo", call->name))
        return keep_items(bytes, size, '\n', starts_otherwise, "Serial");
    if (matches("/proc/*/status", call->name))
        return keep_items(bytes, size, '\n', starts_with, "Tgid:");
    if (matches("/proc/*mounts", call->name) || matches("/proc/*/mountinfo", call->name))
        return keep_items(bytes, size, '\n', mounts_kernel_files, NULL);
    return matches("/proc/*/stat", call->name) ? without_addresses(bytes, size) : size;
}

size_t privacy_thin_processes(const struct privacy *privacy, uint8_t *names, size_t size)
{
    return keep_items(names, size, '\0', is_gpu_user, &privacy->gpu_users);
}

void privacy_release(struct privacy *privacy)
{
    numbering_release(&privacy->pointers);
    numbering_release(&privacy->gpu_users);
}
