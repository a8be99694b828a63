#include "exporter/commands/line_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define MOST_DESCRIPTORS 1024

struct unfinished_write {
    atomic_bool under_way;
    off_t from;
};

/*
 * SIGKILL can end a write to a file between two pages, and on a slow card that is where the writer
 * spends its time. So a process that outlives us takes such a write back.
 */
static _Noreturn void mend(const struct line_file *file, int lifeline)
{
    char byte;

    (void)setsid();
    for (int fd = 0; fd < MOST_DESCRIPTORS; fd++)
        if (fd != file->fd && fd != lifeline)
            (void)close(fd);
    (void)close(file->lifeline);
    bool torn = read(lifeline, &byte, 1) == 0 && atomic_load(&file->unfinished->under_way);
    _exit(torn && ftruncate(file->fd, file->unfinished->from) < 0);
}

static void start_mender(struct line_file *file)
{
    void *shared = mmap(NULL, sizeof(*file->unfinished), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int ends[2];

    file->unfinished = shared == MAP_FAILED ? NULL : shared;
    if (!file->unfinished || pipe2(ends, O_CLOEXEC) < 0)
        return;
    file->lifeline = ends[1];
    file->mender = fork();
    if (file->mender == 0)
        mend(file, ends[0]);
    (void)close(ends[0]);
}

void line_file_open(struct line_file *file, int fd)
{
    struct stat status;

    *file = (struct line_file){.fd = fd, .lifeline = -1};
    file->is_regular = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    file->appends = fcntl(fd, F_GETFL) & O_APPEND;
    if (file->is_regular)
        start_mender(file);
}

static int write_all(int fd, const char *text, size_t length, size_t *written)
{
    for (*written = 0; *written < length;) {
        ssize_t result = write(fd, text + *written, length - *written);

        if (result > 0)
            *written += (size_t)result;
        else if (result < 0 && errno == EAGAIN)
            (void)poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (result == 0 || errno != EINTR)
            return result == 0 ? -EIO : -errno;
    }
    return 0;
}

static int write_to_file(struct line_file *file, const char *text, size_t length)
{
    off_t from = lseek(file->fd, 0, file->appends ? SEEK_END : SEEK_CUR);
    size_t written;

    if (from < 0)
        return -errno;
    if (file->unfinished) {
        file->unfinished->from = from;
        atomic_store(&file->unfinished->under_way, true);
    }
    int error = write_all(file->fd, text, length, &written);
    if (error < 0) {
        const char *newline = memrchr(text, '\n', written);
        off_t end = from + (newline ? newline + 1 - text : 0);

        if (ftruncate(file->fd, end) == 0)
            (void)lseek(file->fd, end, SEEK_SET);
    }
    if (file->unfinished)
        atomic_store(&file->unfinished->under_way, false);
    return error;
}

/* A pipe takes up to PIPE_BUF bytes whole or not at all. */
static size_t whole_lines_for_pipe(const char *text, size_t length)
{
    if (length <= PIPE_BUF)
        return length;
    const char *last = memrchr(text, '\n', PIPE_BUF);
    if (!last)
        last = memchr(text, '\n', length);
    return last ? (size_t)(last + 1 - text) : length;
}

static int write_to_pipe(int fd, const char *text, size_t length)
{
    size_t written = 0;
    int error = 0;

    for (; length > 0 && error == 0; text += written, length -= written)
        error = write_all(fd, text, whole_lines_for_pipe(text, length), &written);
    return error;
}

int line_file_write(struct line_file *file, const char *text, size_t length)
{
    return file->is_regular ? write_to_file(file, text, length)
                            : write_to_pipe(file->fd, text, length);
}

void line_file_end_for_now(struct line_file *file, const char *ending)
{
    /* If this fails, so will the next write. */
    if (*ending && file->is_regular && !file->appends)
        (void)!pwrite(file->fd, ending, strlen(ending), lseek(file->fd, 0, SEEK_CUR));
}

void line_file_close(struct line_file *file)
{
    if (file->lifeline >= 0)
        (void)close(file->lifeline);
    if (file->mender > 0)
        (void)waitpid(file->mender, NULL, 0);
    if (file->unfinished)
        (void)munmap(file->unfinished, sizeof(*file->unfinished));
}
