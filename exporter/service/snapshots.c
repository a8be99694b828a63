#include "exporter/service/snapshots.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/files.h"
#include "exporter/service/runtime_directory.h"

static void unlink_both(int directory)
{
    (void)unlinkat(directory, METRICS_FILE, 0);
    (void)unlinkat(directory, PRIVATE_FILE, 0);
}

static void close_files(const struct snapshot_files *files)
{
    if (files->metrics && files->readable >= 0)
        (void)close(files->readable);
    snapshot_file_close(files->metrics);
    snapshot_file_close(files->private_rows);
}

static void replace_files(struct snapshots *snapshots, struct snapshot_files files)
{
    (void)pthread_mutex_lock(&snapshots->lock);
    close_files(&snapshots->files);
    snapshots->files = files;
    (void)pthread_mutex_unlock(&snapshots->lock);
}

int snapshots_create(struct snapshots *snapshots, int directory)
{
    struct snapshot_files files = {.readable = -1};
    int result = snapshot_file_create(directory, METRICS_FILE, &files.metrics);

    if (result == 0)
        result = snapshot_file_create(directory, PRIVATE_FILE, &files.private_rows);
    if (result == 0) {
        files.readable = openat(directory, METRICS_FILE, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
        result = files.readable < 0 ? -errno : 0;
    }
    if (result < 0) {
        close_files(&files);
        unlink_both(directory);
        return result;
    }
    replace_files(snapshots, files);
    return 0;
}

int snapshots_create_nameless(struct snapshots *snapshots)
{
    struct runtime_directory scratch = {0};
    int result = runtime_directory_open_private(&scratch);

    if (result == 0) {
        result = snapshots_create(snapshots, scratch.fd);
        unlink_both(scratch.fd);
    }
    runtime_directory_close(&scratch);
    return result;
}

bool snapshots_are_in(const struct snapshots *snapshots, int directory)
{
    return snapshots->files.metrics &&
           is_named(snapshots->files.readable, directory, METRICS_FILE) &&
           faccessat(directory, PRIVATE_FILE, F_OK, 0) == 0;
}

void snapshots_write(struct snapshots *snapshots, const struct snapshot *metrics,
                     const struct snapshot *private_rows)
{
    (void)pthread_mutex_lock(&snapshots->lock);
    snapshot_file_write(snapshots->files.metrics, metrics);
    snapshot_file_write(snapshots->files.private_rows, private_rows);
    (void)pthread_mutex_unlock(&snapshots->lock);
}

void snapshots_remove(struct snapshots *snapshots, int directory)
{
    if (snapshots_are_in(snapshots, directory))
        unlink_both(directory);
    replace_files(snapshots, (struct snapshot_files){0});
}
