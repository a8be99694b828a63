#include "collectors/pmu/marker.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdint.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

/* Each living owner, such as the service and a command beside it, holds a shared lock. */
static bool has_other_owner(int fd)
{
    return flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
}

static int open_directory(int parent_fd, const char *path)
{
    return openat(parent_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static int open_marker(int directory_fd, int flags)
{
    return openat(directory_fd, MARKER_NAME, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC | flags,
                  0600);
}

bool marker_was_abandoned(const char *directory)
{
    int directory_fd = open_directory(AT_FDCWD, directory);

    if (directory_fd < 0)
        return false;
    int fd = open_marker(directory_fd, 0);
    (void)close(directory_fd);
    if (fd < 0)
        return false;
    bool abandoned = !has_other_owner(fd);
    (void)close(fd);
    return abandoned;
}

static int check_outlives_reboot(int directory_fd)
{
    struct statfs system;

    if (fstatfs(directory_fd, &system) < 0)
        return -errno;
    uint32_t kind = (uint32_t)system.f_type;
    return kind == TMPFS_MAGIC || kind == RAMFS_MAGIC ? -EMEDIUMTYPE : 0;
}

/* Creates the file, or joins its living owners. Returns its descriptor. */
static int take_file(int directory_fd)
{
    int fd = open_marker(directory_fd, O_CREAT | O_EXCL);
    bool found = fd < 0 && errno == EEXIST;

    if (found)
        fd = open_marker(directory_fd, 0);
    if (fd < 0)
        return -errno;
    int result = found && !has_other_owner(fd) ? -EEXIST : flock(fd, LOCK_SH) < 0 ? -errno : fd;
    if (result < 0)
        (void)close(fd);
    return result;
}

/* The directory may be new too, and then its own name has to reach the disk. */
static int sync_marker(const struct crash_marker *marker)
{
    if (fsync(marker->fd) < 0 || fsync(marker->directory_fd) < 0)
        return -errno;
    int parent_fd = open_directory(marker->directory_fd, "..");
    if (parent_fd >= 0) {
        (void)fsync(parent_fd);
        (void)close(parent_fd);
    }
    return 0;
}

int marker_place(struct crash_marker *marker, const char *directory)
{
    if (mkdir(directory, 0700) < 0 && errno != EEXIST)
        return -errno;
    int directory_fd = open_directory(AT_FDCWD, directory);
    if (directory_fd < 0)
        return -errno;
    int result = check_outlives_reboot(directory_fd);
    if (result == 0)
        result = take_file(directory_fd);
    if (result < 0) {
        (void)close(directory_fd);
        return result;
    }
    *marker = (struct crash_marker){.held = true, .directory_fd = directory_fd, .fd = result};
    result = sync_marker(marker);
    if (result < 0)
        marker_release(marker);
    return result;
}

void marker_release(struct crash_marker *marker)
{
    if (!marker->held)
        return;
    if (!has_other_owner(marker->fd))
        (void)unlinkat(marker->directory_fd, MARKER_NAME, 0);
    (void)close(marker->fd);
    (void)close(marker->directory_fd);
    marker->held = false;
}
