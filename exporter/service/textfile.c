#include "exporter/service/textfile.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/log.h"
#include "exporter/http/exposition.h"

#define FILE_NAME "mali-exporter.prom"
#define DRAFT_NAME FILE_NAME ".new"

int textfile_open(struct textfile *textfile, const struct settings *settings)
{
    const char *path = settings->textfile_directory;

    if (!*path)
        return 0;
    /* It stays open, so that nobody can lead our writes elsewhere by renaming things. */
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 && faccessat(fd, ".", W_OK, 0) == 0)
        textfile->snapshot = calloc(1, sizeof(*textfile->snapshot));
    if (!textfile->snapshot) {
        int error = errno;

        log_error("--textfile.directory %s: %s", path, strerror(error));
        if (fd >= 0)
            (void)close(fd);
        return -error;
    }
    textfile->directory = fd;
    textfile->period_ns = GREATER(settings->textfile_interval, settings->sampling_interval);
    return 0;
}

static int write_draft(const struct textfile *textfile)
{
    struct exposition_choice choice = {FORMAT_PROMETHEUS, EVERY_COLLECTOR, .without_process = true};

    /* Always a new file, never one that a link leads to. */
    (void)unlinkat(textfile->directory, DRAFT_NAME, 0);
    int fd = openat(textfile->directory, DRAFT_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return -errno;
    FILE *out = fchmod(fd, 0644) == 0 ? fdopen(fd, "w") : NULL;
    if (!out) {
        int error = errno;

        (void)close(fd);
        return -error;
    }
    int result = exposition_write(textfile->snapshot, choice, exposition_to_file, out);
    return fclose(out) != 0 && result == 0 ? -errno : result;
}

static int replace_file(const struct textfile *textfile, const struct snapshot_file *source,
                        int64_t now_ns)
{
    (void)snapshot_file_read(source, textfile->snapshot);
    if (snapshot_is_stale(textfile->snapshot, now_ns))
        return -ENODATA;
    int result = write_draft(textfile);
    if (result == 0 &&
        renameat(textfile->directory, DRAFT_NAME, textfile->directory, FILE_NAME) < 0)
        return -errno;
    return result;
}

int64_t textfile_tend(struct textfile *textfile, const struct snapshot_file *source)
{
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);

    if (!textfile->snapshot)
        return INT64_MAX;
    if (now_ns < textfile->due_ns)
        return textfile->due_ns;
    int result = replace_file(textfile, source, now_ns);
    if (result < 0)
        textfile_remove(textfile);
    if (result < 0 && result != textfile->error)
        log_warn("cannot write " FILE_NAME ": %s", strerror(-result));
    textfile->error = result;
    return textfile->due_ns = now_ns + textfile->period_ns;
}

void textfile_remove(const struct textfile *textfile)
{
    if (!textfile->snapshot)
        return;
    (void)unlinkat(textfile->directory, DRAFT_NAME, 0);
    (void)unlinkat(textfile->directory, FILE_NAME, 0);
}

void textfile_close(struct textfile *textfile)
{
    if (textfile->snapshot)
        (void)close(textfile->directory);
    free(textfile->snapshot);
    *textfile = (struct textfile){0};
}
