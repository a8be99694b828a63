/* The rig's file system. */
#include "tests/unit/support/rig_files.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"

#define MAX_NAMES 8192

struct rig_file {
    struct rig_file *next;
    int serial; /* a source that was opened on an earlier file of this name is dead */
    bool is_link;
    int error;
    char *contents;
    char path[KERNEL_PATH_SIZE];
};

static struct rig_file *find(const struct rig *rig, const char *path)
{
    for (struct rig_file *file = rig->files; file; file = file->next)
        if (strcmp(file->path, path) == 0)
            return file;
    return NULL;
}

static const char *below(const char *path, const char *directory)
{
    const char *rest = text_after(path, directory);

    return rest && *rest == '/' ? rest + 1 : NULL;
}

static bool exists(const struct rig *rig, const char *path)
{
    for (const struct rig_file *file = rig->files; file; file = file->next)
        if (strcmp(file->path, path) == 0 || below(file->path, path))
            return true;
    return false;
}

static void resolve(const struct rig *rig, const char *path, char real[KERNEL_PATH_SIZE])
{
    char parts[KERNEL_PATH_SIZE], *rest = parts;

    assert_true(text_copy(parts, sizeof(parts), path));
    real[0] = '\0';
    for (const char *part; (part = strsep(&rest, "/"));) {
        size_t length = strlen(real);
        const struct rig_file *link;

        if (strcmp(part, "..") == 0 && length > 0)
            *strrchr(real, '/') = '\0';
        else if (*part)
            assert_true(text_format(real + length, KERNEL_PATH_SIZE - length, "/%s", part));
        while ((link = find(rig, real)) && link->is_link)
            assert_true(text_copy(real, KERNEL_PATH_SIZE, link->contents));
    }
}

static struct rig_file *put(struct rig *rig, const char *real, const char *contents)
{
    struct rig_file *file = find(rig, real);

    if (!file) {
        file = calloc(1, sizeof(*file));
        assert_non_null(file);
        assert_true(text_copy(file->path, sizeof(file->path), real));
        file->serial = ++rig->files_made;
        file->next = rig->files;
        rig->files = file;
    }
    free(file->contents);
    file->contents = strdup(contents);
    file->error = 0;
    return file;
}

void rig_write(struct rig *rig, const char *path, const char *format, ...)
{
    char real[KERNEL_PATH_SIZE], *contents;
    va_list arguments;

    va_start(arguments, format);
    assert_true(vasprintf(&contents, format, arguments) >= 0);
    va_end(arguments);
    resolve(rig, path, real);
    put(rig, real, contents);
    free(contents);
}

void rig_link(struct rig *rig, const char *path, const char *target)
{
    put(rig, path, target)->is_link = true;
}

void rig_fail(struct rig *rig, const char *path, int error)
{
    char real[KERNEL_PATH_SIZE];

    resolve(rig, path, real);
    put(rig, real, "")->error = error;
}

void rig_remove(struct rig *rig, const char *path)
{
    for (struct rig_file **link = &rig->files, *file; (file = *link);) {
        if (strcmp(file->path, path) == 0 || below(file->path, path)) {
            *link = file->next;
            free(file->contents);
            free(file);
        } else {
            link = &file->next;
        }
    }
}

const char *rig_contents(struct rig *rig, const char *path)
{
    char real[KERNEL_PATH_SIZE];

    resolve(rig, path, real);
    const struct rig_file *file = find(rig, real);
    return file ? file->contents : NULL;
}

ssize_t rig_answer(struct kernel_call *call, const void *bytes, size_t size)
{
    if (size > call->capacity)
        return -EOVERFLOW;
    memcpy(call->answer, bytes, size);
    return (ssize_t)size;
}

static int by_version(const void *a, const void *b)
{
    return strverscmp(a, b);
}

static ssize_t list(const struct rig *rig, const char *directory, struct kernel_call *call)
{
    char(*names)[64] = malloc(LESSER((size_t)rig->files_made + 1, MAX_NAMES) * sizeof(*names));
    size_t count = 0, used = 0;

    assert_non_null(names);
    for (const struct rig_file *file = rig->files; file && count < MAX_NAMES; file = file->next) {
        const char *name = below(file->path, directory);

        if (name)
            (void)text_format(names[count++], sizeof(*names), "%.*s", (int)strcspn(name, "/"),
                              name);
    }
    qsort(names, count, sizeof(*names), by_version);
    for (size_t i = 0; i < count; i++) {
        size_t size = strlen(names[i]) + 1;

        if (i > 0 && strcmp(names[i], names[i - 1]) == 0)
            continue;
        if (used + size <= call->capacity)
            memcpy((char *)call->answer + used, names[i], size);
        used += size;
    }
    free(names);
    if (count == 0)
        return -ENOENT;
    return used > call->capacity ? -EOVERFLOW : (ssize_t)used;
}

static ssize_t read_file(const struct rig_file *file, struct kernel_call *call)
{
    return file->error ? file->error : rig_answer(call, file->contents, strlen(file->contents));
}

ssize_t rig_files_call(struct rig *rig, struct kernel_call *call)
{
    char real[KERNEL_PATH_SIZE];

    if (call->operation == KERNEL_READ) {
        for (const struct rig_file *file = rig->files; file; file = file->next)
            if (file->serial == call->source->fd)
                return read_file(file, call);
        return -ENODEV;
    }
    resolve(rig, call->name, real);
    struct rig_file *file = find(rig, real);
    switch (call->operation) {
    case KERNEL_LIST:
        return list(rig, real, call);
    case KERNEL_RESOLVE:
        return exists(rig, real) ? rig_answer(call, real, strlen(real)) : -ENOENT;
    case KERNEL_READ_PATH:
        return file ? read_file(file, call) : -ENOENT;
    case KERNEL_WRITE:
        if (!file || file->error)
            return file ? file->error : -ENOENT;
        put(rig, real, call->text);
        return 0;
    case KERNEL_OPEN:
        if (!file || file->error == -EACCES)
            return file ? file->error : -ENOENT;
        call->source->fd = file->serial;
        return 0;
    default:
        return -ENOENT;
    }
}
