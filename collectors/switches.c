/*
 * Each switch that is set has a record in the runtime directory, and each of its users holds a
 * shared lock on that file, which the kernel drops however the user ends. Every decision is taken
 * under one further lock, the guard. Nothing is synced, as no switch outlives a reboot.
 */
#include "collectors/switches.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collectors/kernel/backend.h"
#include "common/files.h"
#include "common/log.h"
#include "common/text.h"

#define RECORD_PREFIX "switch-"
#define GUARD_PATIENCE_MS 1000
#define VALUE_SIZE 32

/* Written with one call, so that a kill leaves it whole. */
struct record {
    char rootfs[sizeof(((struct settings *)NULL)->path_rootfs)];
    char path[KERNEL_PATH_SIZE];
    char old[VALUE_SIZE];
    char set[VALUE_SIZE];
    char replaced[VALUE_SIZE]; /* differs from `set` only while the value is being changed */
};

struct kernel_switch {
    struct kernel *kernel;
    int directory; /* negative where nothing may be written */
    int file;
    char name[32];
    struct record record;
};

static void close_if_open(int fd)
{
    if (fd >= 0)
        (void)close(fd);
}

/* Only a plain file with one name will do, which nobody else can open and so lock or fill. */
static int open_private(int directory, const char *name, int flags)
{
    struct stat status;
    int fd = openat(directory, name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);

    if (fd < 0)
        return -errno;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 1 &&
        (status.st_mode & 077) == 0)
        return fd;
    (void)close(fd);
    return -EPERM;
}

/* Closing the result lets go. The wait is short, since the holder may be stopped or stuck. */
static int take_guard(int directory)
{
    const struct timespec pause = to_timespec(MILLISECOND);
    int fd = open_private(directory, SWITCHES_GUARD_FILE, O_RDWR | O_CREAT);

    for (int waited = 0; fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0; waited++) {
        if (errno != EWOULDBLOCK || waited == GUARD_PATIENCE_MS) {
            (void)close(fd);
            return -ENOLCK;
        }
        (void)nanosleep(&pause, NULL);
    }
    return fd;
}

static bool load_record(int file, struct record *record)
{
    struct record found;

    if (pread(file, &found, sizeof(found), 0) != (ssize_t)sizeof(found) ||
        found.rootfs[sizeof(found.rootfs) - 1] || found.path[sizeof(found.path) - 1] ||
        found.old[VALUE_SIZE - 1] || found.set[VALUE_SIZE - 1] || found.replaced[VALUE_SIZE - 1] ||
        !text_after(found.path, "/sys/") || strstr(found.path, "/../"))
        return false;
    *record = found;
    return true;
}

static int save_record(int file, const struct record *record)
{
    ssize_t written = pwrite(file, record, sizeof(*record), 0);

    return written == (ssize_t)sizeof(*record) ? 0 : written < 0 ? -errno : -ENOSPC;
}

static bool is_our_value(const struct record *record, const char *value)
{
    return strcmp(value, record->set) == 0 || strcmp(value, record->replaced) == 0;
}

/* An empty read must not pass for someone else's value, or ours would never be put back. */
static ssize_t read_value(const struct kernel_switch *held, char value[VALUE_SIZE])
{
    ssize_t length = kernel_read_line(held->kernel, value, VALUE_SIZE, "%s", held->record.path);

    return length == 0 ? -EBADMSG : length;
}

/* Whenever this is cut short, the record names the value that the switch then has. */
static int change_value(struct kernel_switch *held, const char *current, const char *wanted)
{
    struct record *record = &held->record;

    if (!text_copy(record->set, VALUE_SIZE, wanted))
        return -EINVAL;
    text_copy(record->replaced, VALUE_SIZE, current);
    int error = save_record(held->file, record);
    if (error == 0)
        error = kernel_write(held->kernel, wanted, "%s", record->path);
    if (error < 0)
        return error;
    text_copy(record->replaced, VALUE_SIZE, wanted);
    (void)save_record(held->file, record);
    return 0;
}

/*
 * Under the guard. The record stays if the value is still to be put back. Otherwise it is emptied,
 * so that whoever still has it open can tell it from one that was deleted while it was needed.
 */
static void restore_if_unused(struct kernel_switch *held)
{
    char value[VALUE_SIZE];
    ssize_t result = 0;
    bool is_listed = is_named(held->file, held->directory, held->name);

    if (flock(held->file, LOCK_EX | LOCK_NB) < 0 ||
        (!is_listed && faccessat(held->directory, held->name, F_OK, 0) == 0))
        return;
    if (load_record(held->file, &held->record)) {
        result = read_value(held, value);
        if (result >= 0 && is_our_value(&held->record, value) &&
            strcmp(value, held->record.old) != 0)
            result = kernel_write(held->kernel, held->record.old, "%s", held->record.path);
    }
    if (result < 0 && result != -ENOENT && result != -ENODEV) {
        log_warn("cannot put %s back to %s: %s", held->record.path, held->record.old,
                 strerror((int)-result));
        return;
    }
    (void)!ftruncate(held->file, 0);
    if (is_listed)
        (void)unlinkat(held->directory, held->name, 0);
}

/* Under the guard. */
static int set_or_join(struct kernel_switch *held, const char *wanted)
{
    char value[VALUE_SIZE];
    ssize_t length = read_value(held, value);

    if (length < 0)
        return (int)length;
    held->file = open_private(held->directory, held->name, O_RDWR | O_CREAT);
    if (held->file < 0)
        return held->file;
    bool alone = flock(held->file, LOCK_EX | LOCK_NB) == 0;
    if (flock(held->file, LOCK_SH | LOCK_NB) < 0)
        return -ENOLCK;
    if (strcmp(value, held->record.old) == 0)
        return change_value(held, value, wanted);
    if (!load_record(held->file, &held->record) || !is_our_value(&held->record, value))
        return -EBUSY;
    return alone && strcmp(value, wanted) != 0 ? change_value(held, value, wanted) : 0;
}

static int acquire(struct kernel_switch *held, const struct settings *settings, const char *wanted)
{
    held->directory = open_own_directory(settings->path_runtime);
    int guard = held->directory < 0 ? held->directory : take_guard(held->directory);
    if (guard < 0)
        return guard;
    int error = set_or_join(held, wanted);
    if (error < 0 && held->file >= 0)
        restore_if_unused(held);
    if (error < 0) {
        close_if_open(held->file);
        held->file = -1;
    }
    (void)close(guard);
    return error;
}

/* What acquire() would find. */
static int look(struct kernel_switch *held, const struct settings *settings)
{
    char value[VALUE_SIZE];
    ssize_t length = read_value(held, value);

    if (length < 0 || strcmp(value, held->record.old) == 0)
        return length < 0 ? (int)length : 0;
    int directory = open_own_directory(settings->path_runtime);
    int file = open_private(directory, held->name, O_RDONLY);
    bool ours = load_record(file, &held->record) && is_our_value(&held->record, value);
    close_if_open(file);
    close_if_open(directory);
    return ours ? 0 : -EBUSY;
}

/* FNV-1a, since a path may be longer than a file's name. */
static uint64_t hash_text(uint64_t hash, const char *text)
{
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
    return hash;
}

int switch_acquire(const struct environment *env, const char *path, const char *off,
                   const char *wanted, struct kernel_switch **held)
{
    struct kernel_switch *fresh = calloc(1, sizeof(*fresh));
    int error = 0;

    if (!fresh)
        return -ENOMEM;
    struct record *record = &fresh->record;
    fresh->kernel = env->kernel;
    fresh->directory = fresh->file = -1;
    text_copy(record->rootfs, sizeof(record->rootfs), env->settings->path_rootfs);
    text_format(fresh->name, sizeof(fresh->name), RECORD_PREFIX "%016" PRIx64,
                hash_text(hash_text(UINT64_C(0xcbf29ce484222325), record->rootfs), path));
    if (!text_after(path, "/sys/") || !text_copy(record->path, sizeof(record->path), path) ||
        !text_copy(record->old, VALUE_SIZE, off))
        error = -EINVAL;
    else if (!env->replay)
        error = env->look_only ? look(fresh, env->settings) : acquire(fresh, env->settings, wanted);
    if (error < 0)
        switch_release(&fresh);
    else
        *held = fresh;
    return error;
}

int switch_set(struct kernel_switch *held, const char *wanted)
{
    char value[VALUE_SIZE];

    if (held->file < 0)
        return 0;
    int guard = take_guard(held->directory);
    if (guard < 0)
        return guard;
    int error = load_record(held->file, &held->record) ? (int)read_value(held, value) : -EBADMSG;
    if (error >= 0 && strcmp(value, held->record.old) != 0 && !is_our_value(&held->record, value))
        error = -EBUSY;
    if (error >= 0)
        error = change_value(held, value, wanted);
    (void)close(guard);
    return error;
}

void switch_release(struct kernel_switch **held)
{
    if (!*held)
        return;
    int guard = (*held)->file < 0 ? -EBADF : take_guard((*held)->directory);
    /* A directory that was deleted has no guard, and can get no other user. */
    if (guard >= 0 || guard == -ENOENT)
        restore_if_unused(*held);
    close_if_open((*held)->file);
    close_if_open(guard);
    close_if_open((*held)->directory);
    free(*held);
    *held = NULL;
}

/* A stuck collector cannot be asked to let go of the record, so find its descriptor. */
static void drop_our_locks(int file)
{
    struct stat record, other;
    DIR *descriptors = fstat(file, &record) == 0 ? opendir("/proc/self/fd") : NULL;

    if (!descriptors)
        return;
    for (struct dirent *entry; (entry = readdir(descriptors));) {
        const char *name = entry->d_name;
        uint64_t fd;

        if (text_take_u64(&name, &fd) && fstat((int)fd, &other) == 0 &&
            other.st_dev == record.st_dev && other.st_ino == record.st_ino)
            (void)flock((int)fd, LOCK_UN);
    }
    (void)closedir(descriptors);
}

static void restore_one(const struct settings *settings, int directory, const char *name,
                        bool ours_too)
{
    struct kernel_switch left = {.directory = directory};
    int guard = take_guard(directory);

    left.file = guard < 0 ? guard : open_private(directory, name, O_RDWR);
    if (left.file >= 0 && text_copy(left.name, sizeof(left.name), name) &&
        (!load_record(left.file, &left.record) ||
         strcmp(left.record.rootfs, settings->path_rootfs) == 0) &&
        live_kernel_new(settings->path_rootfs, &left.kernel) == 0) {
        if (ours_too)
            drop_our_locks(left.file);
        restore_if_unused(&left);
        kernel_free(left.kernel);
    }
    close_if_open(left.file);
    close_if_open(guard);
}

void switches_restore(const struct settings *settings, bool ours_too)
{
    int fd = settings->replay[0] ? -1 : open_own_directory(settings->path_runtime);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);

    if (!directory) {
        close_if_open(fd);
        return;
    }
    for (struct dirent *entry; (entry = readdir(directory));)
        if (text_after(entry->d_name, RECORD_PREFIX))
            restore_one(settings, fd, entry->d_name, ours_too);
    (void)closedir(directory);
}
