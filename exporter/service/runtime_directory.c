#include "exporter/service/runtime_directory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/log.h"
#include "common/text.h"

#define LOCK_FILE "service.lock"

static int enter(struct runtime_directory *directory)
{
    struct stat status;
    int fd = open(directory->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    if (fd < 0)
        return -errno;
    /* Whoever else could write here could steer what we put back into the kernel's switches. */
    if (fstat(fd, &status) < 0 || status.st_uid != geteuid() ||
        status.st_mode & (S_IWGRP | S_IWOTH) || faccessat(fd, ".", W_OK, 0) < 0) {
        (void)close(fd);
        return -EACCES;
    }
    directory->fd = fd;
    directory->is_open = true;
    return 0;
}

static int enter_private(struct runtime_directory *directory)
{
    /* Shared memory first, since a snapshot on flash would wear it. */
    static const char *const places[] = {"/dev/shm", "/tmp"};

    for (size_t i = 0; i < COUNT_OF(places); i++) {
        (void)text_format(directory->path, sizeof(directory->path), "%s/mali-exporter.XXXXXX",
                          places[i]);
        directory->is_temporary = mkdtemp(directory->path) != NULL;
        if (directory->is_temporary)
            return enter(directory);
    }
    return -errno;
}

int runtime_directory_open(struct runtime_directory *directory, const char *path)
{
    (void)text_copy(directory->path, sizeof(directory->path), path);
    int refusal = mkdir(path, 0700) < 0 && errno != EEXIST ? -errno : enter(directory);
    if (refusal == 0)
        return 0;
    int result = enter_private(directory);
    directory->refusal = refusal;
    if (result < 0)
        log_error("cannot use %s (%s) or make a private directory (%s): set --path.runtime", path,
                  strerror(-refusal), strerror(-result));
    return result;
}

int runtime_directory_claim(const struct runtime_directory *directory)
{
    /* A file that others cannot open, so that none can hold the lock against us. */
    int fd = openat(directory->fd, LOCK_FILE, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

    if (fd < 0)
        return -errno;
    if (directory->is_temporary)
        (void)unlinkat(directory->fd, LOCK_FILE, 0);
    if (lockf(fd, F_TLOCK, 0) == 0)
        return 0;
    (void)close(fd);
    return -EBUSY;
}

void runtime_directory_close(struct runtime_directory *directory)
{
    if (directory->is_open)
        (void)close(directory->fd);
    if (directory->is_temporary)
        (void)rmdir(directory->path);
    directory->is_open = directory->is_temporary = false;
}
