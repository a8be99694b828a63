#include "collectors/kernel/backend.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"

/* Declares `name`, and returns from the calling function if it does not fit. */
#define FORMAT_NAME(name, format)                                                                  \
    char name[KERNEL_PATH_SIZE];                                                                   \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        int length_ = vsnprintf(name, sizeof(name), format, arguments);                            \
        va_end(arguments);                                                                         \
        if (length_ < 0 || (size_t)length_ >= sizeof(name))                                        \
            return -ENAMETOOLONG;                                                                  \
    } while (0)

/* Rings and watches have quotas of their own, and their users make do with less. */
static ssize_t call_back_end(struct kernel *kernel, struct kernel_call *call)
{
    bool has_own_quota =
        call->operation == KERNEL_MAP || (call->source && call->source->kind == SOURCE_WATCH);
    ssize_t result = kernel->call(kernel, call);

    if ((result == -EMFILE || result == -ENFILE || result == -ENOMEM) && !has_own_quota)
        kernel->shortages++;
    return result;
}

static ssize_t terminate(char *text, size_t size, ssize_t length)
{
    if (length >= 0 && (size_t)length >= size)
        length = -EOVERFLOW;
    text[length < 0 ? 0 : length] = '\0';
    return length;
}

static ssize_t ask_text(struct kernel *kernel, enum kernel_operation operation, const char *name,
                        char *text, size_t size)
{
    struct kernel_call call = {
        .operation = operation, .name = name, .answer = text, .capacity = size};

    return terminate(text, size, call_back_end(kernel, &call));
}

static int parse_number(char *text, ssize_t length, int64_t *value)
{
    int64_t number;

    if (length < 0)
        return length == -EOVERFLOW ? -EBADMSG : (int)length;
    if (strlen(text) != (size_t)length)
        return -EBADMSG;
    const char *cursor = text_trim(text);
    if (!text_take_i64(&cursor, &number) || *cursor)
        return -EBADMSG;
    *value = number;
    return 0;
}

void kernel_free(struct kernel *kernel)
{
    if (kernel)
        kernel->free(kernel);
}

int64_t kernel_now(struct kernel *kernel)
{
    return kernel->now(kernel);
}

int64_t kernel_suspended_ns(struct kernel *kernel)
{
    int64_t suspended_ns = 0;
    struct kernel_call call = {.operation = KERNEL_SUSPENDED,
                               .name = "suspended",
                               .answer = &suspended_ns,
                               .capacity = sizeof(suspended_ns)};

    (void)call_back_end(kernel, &call);
    return suspended_ns;
}

ssize_t kernel_release(struct kernel *kernel, char *text, size_t size)
{
    return ask_text(kernel, KERNEL_RELEASE, "release", text, size);
}

ssize_t kernel_read(struct kernel *kernel, char *text, size_t size, const char *path, ...)
{
    FORMAT_NAME(name, path);
    return ask_text(kernel, KERNEL_READ_PATH, name, text, size);
}

ssize_t kernel_read_line(struct kernel *kernel, char *text, size_t size, const char *path, ...)
{
    FORMAT_NAME(name, path);
    ssize_t result = ask_text(kernel, KERNEL_READ_PATH, name, text, size);

    if (result < 0)
        return result;
    size_t length = strcspn(text, "\n");
    while (length > 0 && strchr(" \t\r", text[length - 1]))
        length--;
    return terminate(text, size, (ssize_t)length);
}

int kernel_read_number(struct kernel *kernel, int64_t *value, const char *path, ...)
{
    char text[32];

    FORMAT_NAME(name, path);
    return parse_number(text, ask_text(kernel, KERNEL_READ_PATH, name, text, sizeof(text)), value);
}

ssize_t kernel_list(struct kernel *kernel, char *names, size_t size, const char *path, ...)
{
    FORMAT_NAME(name, path);
    return ask_text(kernel, KERNEL_LIST, name, names, size);
}

ssize_t kernel_resolve(struct kernel *kernel, char *text, size_t size, const char *path, ...)
{
    FORMAT_NAME(name, path);
    return ask_text(kernel, KERNEL_RESOLVE, name, text, size);
}

int kernel_find(struct kernel *kernel, const char *path, ...)
{
    char resolved[KERNEL_PATH_SIZE];

    FORMAT_NAME(name, path);
    ssize_t result = ask_text(kernel, KERNEL_RESOLVE, name, resolved, sizeof(resolved));
    return result < 0 ? (int)result : 0;
}

int kernel_write(struct kernel *kernel, const char *text, const char *path, ...)
{
    FORMAT_NAME(name, path);
    struct kernel_call call = {.operation = KERNEL_WRITE, .name = name, .text = text};
    ssize_t result = call_back_end(kernel, &call);

    return result < 0 ? (int)result : 0;
}

ssize_t kernel_gpu_descriptors(struct kernel *kernel, char *text, size_t size, int pid)
{
    char name[32];

    (void)text_format(name, sizeof(name), "/proc/%d/fd", pid);
    return ask_text(kernel, KERNEL_GPU_DESCRIPTORS, name, text, size);
}

static ssize_t ask(struct source *source, struct kernel_call *call)
{
    struct kernel *kernel = source->kernel;

    call->source = source;
    call->name = source->name;
    ssize_t result = call_back_end(kernel, call);
    source->time_ns = call->time_ns ? call->time_ns : kernel->now(kernel);
    return result;
}

static int open_with(struct kernel *kernel, struct source **source, enum source_kind kind,
                     const char *name, struct kernel_call *call)
{
    size_t name_size = strlen(name) + 1;
    struct source *opened = calloc(1, sizeof(*opened) + name_size);

    if (!opened) {
        kernel->shortages++;
        return -ENOMEM;
    }
    opened->kernel = kernel;
    opened->kind = kind;
    opened->fd = -1;
    memcpy(opened->name, name, name_size);
    ssize_t result = ask(opened, call);
    if (result < 0) {
        free(opened);
        return (int)result;
    }
    *source = opened;
    return 0;
}

int source_open(struct kernel *kernel, struct source **source, enum source_kind kind,
                const char *path, ...)
{
    FORMAT_NAME(name, path);
    return open_with(kernel, source, kind, name, &(struct kernel_call){.operation = KERNEL_OPEN});
}

int source_open_perf(struct kernel *kernel, struct source **source, struct perf_event_attr *attr,
                     int cpu, struct source *group_leader, const char *name, ...)
{
    FORMAT_NAME(whole_name, name);
    struct kernel_call call = {
        .operation = KERNEL_OPEN_PERF, .attr = attr, .number = cpu, .other = group_leader};

    return open_with(kernel, source, SOURCE_PERF, whole_name, &call);
}

int source_adopt(struct source *parent, struct source **source, int fd, const char *name)
{
    char whole_name[KERNEL_PATH_SIZE];
    struct kernel_call call = {.operation = KERNEL_ADOPT, .number = fd};

    (void)text_format(whole_name, sizeof(whole_name), "%s#%s", parent->name, name);
    return open_with(parent->kernel, source, SOURCE_DEVICE, whole_name, &call);
}

void source_close(struct source **source)
{
    if (!*source)
        return;
    (void)ask(*source, &(struct kernel_call){.operation = KERNEL_CLOSE});
    free(*source);
    *source = NULL;
}

void source_abandon(struct source **source)
{
    if (*source)
        (*source)->fd = -1;
    source_close(source);
}

int64_t source_time(const struct source *source)
{
    return source->time_ns;
}

static ssize_t ask_bytes(struct source *source, enum kernel_operation operation, void *bytes,
                         size_t size)
{
    return ask(source,
               &(struct kernel_call){.operation = operation, .answer = bytes, .capacity = size});
}

ssize_t source_read(struct source *source, char *text, size_t size)
{
    return terminate(text, size, ask_bytes(source, KERNEL_READ, text, size));
}

int source_read_number(struct source *source, int64_t *value)
{
    char text[32];

    return parse_number(text, source_read(source, text, sizeof(text)), value);
}

ssize_t source_read_bytes(struct source *source, void *bytes, size_t size)
{
    return ask_bytes(source, KERNEL_READ_BYTES, bytes, size);
}

int source_ioctl(struct source *source, const struct ioctl_request *request)
{
    return (int)ask(source, &(struct kernel_call){.operation = KERNEL_IOCTL, .ioctl = request});
}

ssize_t source_drm_version(struct source *source, char *text, size_t size)
{
    return terminate(text, size, ask_bytes(source, KERNEL_DRM_VERSION, text, size));
}

int source_poll(struct source *source, int timeout_ms)
{
    return (int)ask(source, &(struct kernel_call){.operation = KERNEL_POLL, .number = timeout_ms});
}

int source_map(struct source *source, size_t size)
{
    struct kernel_call call = {.operation = KERNEL_MAP, .number = (int64_t)size};

    return (int)ask(source, &call);
}

int source_view(struct source *source, size_t offset, size_t size, const void **bytes)
{
    struct kernel_call call = {
        .operation = KERNEL_VIEW, .number = (int64_t)offset, .capacity = size};
    ssize_t result = ask(source, &call);

    if (result < 0)
        return (int)result;
    *bytes = call.view;
    return 0;
}

int source_share_ring(struct source *source, struct source *ring_owner)
{
    struct kernel_call call = {.operation = KERNEL_SHARE_RING, .other = ring_owner};

    return (int)ask(source, &call);
}

int source_set_filter(struct source *source, const char *filter)
{
    return (int)ask(source, &(struct kernel_call){.operation = KERNEL_SET_FILTER, .text = filter});
}

ssize_t source_read_ring(struct source *source, void *bytes, size_t size)
{
    return ask_bytes(source, KERNEL_READ_RING, bytes, size);
}

void source_set_scrubber(struct source *source, scrubber *scrub, const void *context)
{
    source->scrub = scrub;
    source->scrub_context = context;
}
