#include "exporter/service/runtime_directory.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collectors/switches.h"
#include "common/files.h"
#include "common/log.h"
#include "common/text.h"
#include "exporter/core/snapshot_file.h"
#include "exporter/service/loans.h"

#define LOCK_FILE "service.lock"
#define PRIVATE_NAME "mali-exporter."

/* Shared memory first, since a snapshot on flash would wear it. */
static const char *const places[] = {"/dev/shm", "/tmp"};

/* Whoever else could write here could steer what we put back into the kernel's switches. */
static int enter(struct runtime_directory *directory)
{
    int fd = open_own_directory(directory->path);

    if (fd < 0)
        return fd;
    /* This lock tells a private directory from one whose process was killed. */
    if (directory->is_temporary &&
        (flock(fd, LOCK_EX | LOCK_NB) < 0 || !is_named(fd, AT_FDCWD, directory->path))) {
        (void)close(fd);
        return -EBUSY;
    }
    if (directory->is_open)
        (void)close(directory->fd);
    directory->fd = fd;
    directory->is_open = true;
    return 0;
}

static int make_and_enter(struct runtime_directory *directory)
{
    return mkdir(directory->path, 0700) < 0 && errno != EEXIST ? -errno : enter(directory);
}

int runtime_directory_open_private(struct runtime_directory *directory)
{
    int result = -ENOENT;

    /* Twice over, since another process can clear a directory away before it is locked. */
    for (size_t i = 0; i < 2 * COUNT_OF(places) && result < 0; i++) {
        (void)text_format(directory->path, sizeof(directory->path), "%s/" PRIVATE_NAME "XXXXXX",
                          places[i / 2]);
        directory->is_temporary = mkdtemp(directory->path) != NULL;
        result = directory->is_temporary ? enter(directory) : -errno;
    }
    return result;
}

int runtime_directory_open(struct runtime_directory *directory, const char *path)
{
    (void)text_copy(directory->path, sizeof(directory->path), path);
    directory->refusal = make_and_enter(directory);
    if (directory->refusal == 0)
        return 0;
    int result = runtime_directory_open_private(directory);
    if (result < 0)
        log_error("cannot use %s (%s) or make a private directory (%s): set --path.runtime", path,
                  strerror(-directory->refusal), strerror(-result));
    return result;
}

static void give_up_claim(struct runtime_directory *directory)
{
    if (directory->is_claimed)
        (void)close(directory->lock);
    directory->is_claimed = false;
}

bool runtime_directory_is_ours(const struct runtime_directory *directory)
{
    return directory->is_claimed && is_named(directory->fd, AT_FDCWD, directory->path) &&
           is_named(directory->lock, directory->fd, LOCK_FILE);
}

int runtime_directory_claim(struct runtime_directory *directory)
{
    if (runtime_directory_is_ours(directory))
        return 0;
    int result = is_named(directory->fd, AT_FDCWD, directory->path) ? 0 : make_and_enter(directory);
    if (result < 0)
        return result;
    give_up_claim(directory);
    /* A file that others cannot open, so that none can hold the lock against us. */
    directory->lock =
        openat(directory->fd, LOCK_FILE, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (directory->lock < 0)
        return -errno;
    directory->is_claimed = true;
    if (lockf(directory->lock, F_TLOCK, 0) == 0)
        return 0;
    give_up_claim(directory);
    return -EBUSY;
}

/* The record of a switch that could not be put back stays, and the directory with it. */
static void remove_private(const struct runtime_directory *directory)
{
    static const char *const files[] = {METRICS_FILE, PRIVATE_FILE, LOANS_FILE, LOCK_FILE,
                                        SWITCHES_GUARD_FILE};

    for (size_t i = 0; i < COUNT_OF(files); i++)
        (void)unlinkat(directory->fd, files[i], 0);
    (void)rmdir(directory->path);
}

void runtime_directory_close(struct runtime_directory *directory)
{
    give_up_claim(directory);
    if (directory->is_open && directory->is_temporary)
        remove_private(directory);
    if (directory->is_open)
        (void)close(directory->fd);
    directory->is_open = directory->is_temporary = false;
}

static void clear_if_abandoned(const char *path, const struct settings *settings)
{
    struct runtime_directory left = {.is_temporary = true};
    struct settings theirs = *settings;

    (void)text_copy(left.path, sizeof(left.path), path);
    (void)text_copy(theirs.path_runtime, sizeof(theirs.path_runtime), path);
    if (enter(&left) == 0)
        switches_restore(&theirs, false);
    runtime_directory_close(&left);
}

void runtime_directories_clear_abandoned(const struct settings *settings)
{
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        char pattern[64];
        glob_t found;

        (void)text_format(pattern, sizeof(pattern), "%s/" PRIVATE_NAME "??????", places[i]);
        if (glob(pattern, GLOB_NOSORT, NULL, &found) != 0)
            continue;
        for (size_t n = 0; n < found.gl_pathc; n++)
            clear_if_abandoned(found.gl_pathv[n], settings);
        globfree(&found);
    }
}
