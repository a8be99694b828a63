#include "collectors/kernel/live.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/text.h"

ssize_t live_read_to_end(int fd, struct kernel_call *call)
{
    size_t used = 0;

    while (used < call->capacity) {
        ssize_t got = pread(fd, (char *)call->answer + used, call->capacity - used, (off_t)used);

        if (got <= 0)
            return got < 0 ? -errno : (ssize_t)used;
        used += (size_t)got;
    }
    return -EOVERFLOW;
}

/* A process's files are its user's, who can put a lease on them that holds up open() for 45 s. */
int live_read_flags(const char *name)
{
    const char *pid = text_after(name, "/proc/");

    return O_RDONLY | O_CLOEXEC | O_NOCTTY | (pid && *pid >= '0' && *pid <= '9' ? O_NONBLOCK : 0);
}

ssize_t live_read_path(const char *path, struct kernel_call *call)
{
    int fd = open(path, live_read_flags(call->name));

    if (fd < 0)
        return -errno;
    ssize_t result = live_read_to_end(fd, call);
    (void)close(fd);
    return result;
}

static int is_entry(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

ssize_t live_list(const char *path, struct kernel_call *call)
{
    struct dirent **entries;
    size_t used = 0;
    int count = scandir(path, &entries, is_entry, versionsort);

    if (count < 0)
        return -errno;
    for (int i = 0; i < count; i++) {
        size_t size = strlen(entries[i]->d_name) + 1;

        if (used + size <= call->capacity)
            memcpy((char *)call->answer + used, entries[i]->d_name, size);
        used += size;
        free(entries[i]);
    }
    free(entries);
    return used > call->capacity ? -EOVERFLOW : (ssize_t)used;
}

ssize_t live_resolve(const char *root, const char *path, struct kernel_call *call)
{
    char real[PATH_MAX];

    if (!realpath(path, real))
        return -errno;
    const char *inside = text_after(real, root);
    return live_answer_text(call, inside && *inside == '/' ? inside : real);
}

ssize_t live_write(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC | O_NOFOLLOW);

    if (fd < 0)
        return -errno;
    ssize_t result = or_errno(write(fd, text, strlen(text)));
    (void)close(fd);
    return result;
}

ssize_t live_gpu_descriptors(const char *path, struct kernel_call *call)
{
    DIR *directory = opendir(path);
    char *text = call->answer;
    ssize_t used = 0;

    if (!directory)
        return -errno;
    for (const struct dirent *entry; used >= 0 && (entry = readdir(directory));) {
        char target[KERNEL_PATH_SIZE];
        /* Not stat, which can block on a network file system. */
        ssize_t length = readlinkat(dirfd(directory), entry->d_name, target, sizeof(target) - 1);

        if (length < 0 && (errno == EACCES || errno == EPERM))
            used = -EACCES;
        if (length < 0)
            continue;
        target[length] = '\0';
        /* A process in a chroot has its nodes further down. */
        const char *node = strstr(target, "/dev/dri/");
        if (!node)
            node = strstr(target, "/dev/mali");
        if (!node || strchr(node, '\n'))
            continue;
        if (text_format(text + used, call->capacity - (size_t)used, "%s %s\n", entry->d_name, node))
            used += (ssize_t)strlen(text + used);
        else
            used = -EOVERFLOW;
    }
    (void)closedir(directory);
    return used;
}
