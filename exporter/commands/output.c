#include "exporter/commands/output.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/log.h"

static bool is_standard_output(const char *path)
{
    return !*path || strcmp(path, "-") == 0;
}

/* Commands run as root, and another user's link must not choose what they overwrite. */
static bool was_planted(const struct stat *status)
{
    if (S_ISLNK(status->st_mode))
        return status->st_uid != geteuid() && status->st_uid != 0;
    return S_ISREG(status->st_mode) && status->st_nlink > 1;
}

FILE *output_open(const char *path)
{
    struct stat status = {0};

    if (is_standard_output(path))
        return stdout;
    if (lstat(path, &status) == 0 && was_planted(&status)) {
        log_error("%s is a hard link or another user's link; remove it, or name another file",
                  path);
        return NULL;
    }
    int follow = S_ISLNK(status.st_mode) ? 0 : O_NOFOLLOW;
    /* Private, since fast GPU counters can tell what a user types. */
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY | follow, 0600);
    FILE *out = fd < 0 ? NULL : fdopen(fd, "w");
    if (!out)
        log_error("cannot write %s: %s", path, strerror(errno));
    if (!out && fd >= 0)
        (void)close(fd);
    return out;
}

int output_close(FILE *out, const char *path)
{
    int error = fflush(out) != 0 ? errno : ferror(out) ? EIO : 0;

    if (out != stdout && out != stderr && fclose(out) != 0 && !error)
        error = errno;
    if (error)
        log_error("cannot write %s: %s", is_standard_output(path) ? "the output" : path,
                  strerror(error));
    return -error;
}
