#include "collectors/kernel/capture_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "collectors/kernel/capture_numbering.h"
#include "collectors/kernel/capture_settings.h"
#include "common/text.h"

/* Baselines, and one interval after them. */
#define FEWEST_PASSES 2

struct capture_writer {
    gzFile out;
    int fd; /* zlib has a duplicate */
    char path[PATH_MAX];
    char draft[PATH_MAX]; /* where the file is until it is worth having; "" after that */
    struct numbering questions;
    size_t size;
    unsigned passes;
    int error;
};

static void note_error(struct capture_writer *writer, int error)
{
    if (!writer->error)
        writer->error = error ? error : -EIO;
}

static void put(struct capture_writer *writer, const void *bytes, size_t size)
{
    if (size > CAPTURE_LIMIT - writer->size)
        note_error(writer, -E2BIG);
    if (writer->error || size == 0)
        return;
    writer->size += size;
    if (gzwrite(writer->out, bytes, (unsigned)size) <= 0)
        note_error(writer, -errno);
}

static void put_head(struct capture_writer *writer, enum record_code code, size_t size)
{
    uint8_t head[RECORD_HEAD_SIZE] = {code};

    put_le(head + 1, 4, size);
    put(writer, head, sizeof(head));
}

static void put_text(struct capture_writer *writer, enum record_code code, const char *text)
{
    put_head(writer, code, strlen(text) + 1);
    put(writer, text, strlen(text) + 1);
}

static void put_preamble(struct capture_writer *writer, const struct settings *settings)
{
    uint8_t header[CAPTURE_HEADER_SIZE] = CAPTURE_MAGIC;
    char value[OPTION_VALUE_SIZE], setting[OPTION_NAME_SIZE + OPTION_VALUE_SIZE];

    put_le(header + CAPTURE_MAGIC_SIZE, 4, CAPTURE_VERSION);
    put(writer, header, sizeof(header));
    put_text(writer, RECORD_MAKER, "mali-exporter " VERSION);
    FOR_EACH_OPTION (option) {
        if (!capture_carries(option))
            continue;
        option_get(option, settings, value);
        text_format(setting, sizeof(setting), "%s=%s", option->flag, value);
        put_text(writer, RECORD_SETTING, setting);
    }
}

static int flush(struct capture_writer *writer)
{
    if (!writer->error && gzflush(writer->out, Z_SYNC_FLUSH) != Z_OK)
        note_error(writer, -errno);
    return writer->error;
}

/* A pipe or a device is written as it is. A file starts as a draft beside its place, mode 0600. */
static int create_file(struct capture_writer *writer, const char *path)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;

    if (exists && !S_ISREG(status.st_mode))
        return open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    if (exists && (access(path, W_OK) < 0 || !realpath(path, writer->path)))
        return -1;
    if (!exists)
        text_copy(writer->path, sizeof(writer->path), path);
    /* A name that had to be cut has lost its XXXXXX, and is refused. */
    text_format(writer->draft, sizeof(writer->draft), "%s.XXXXXX", writer->path);
    return mkostemp(writer->draft, O_CLOEXEC);
}

static int start_file(struct capture_writer *writer, const struct settings *settings)
{
    int duplicate = fcntl(writer->fd, F_DUPFD_CLOEXEC, 0);

    if (duplicate < 0)
        return -errno;
    writer->out = gzdopen(duplicate, "wb");
    if (!writer->out) {
        close(duplicate);
        return -ENOMEM;
    }
    put_preamble(writer, settings);
    return flush(writer);
}

int capture_writer_open(const char *path, const struct settings *settings,
                        struct capture_writer **writer)
{
    struct capture_writer *opened = calloc(1, sizeof(*opened));

    if (!opened)
        return -ENOMEM;
    opened->fd = create_file(opened, path);
    int result = opened->fd < 0 ? -errno : start_file(opened, settings);
    if (opened->fd < 0)
        free(opened);
    else if (result < 0)
        (void)capture_writer_close(opened);
    else
        *writer = opened;
    return result;
}

int capture_writer_close(struct capture_writer *writer)
{
    if (writer->out && gzclose(writer->out) != Z_OK)
        note_error(writer, -errno);
    /* Some file systems report a full disk only now. Pipes cannot be synced. */
    if (fsync(writer->fd) < 0 && errno != EINVAL && errno != EROFS)
        note_error(writer, -errno);
    close(writer->fd);
    if (writer->passes < FEWEST_PASSES)
        note_error(writer, -ENODATA);
    if (*writer->draft)
        (void)unlink(writer->draft);
    int error = writer->error;
    numbering_release(&writer->questions);
    free(writer);
    return error;
}

void capture_writer_begin_pass(struct capture_writer *writer, const struct pass *pass)
{
    uint8_t body[PASS_SIZE];

    put_le(body, 8, (uint64_t)pass->time_ns);
    body[8] = pass->forced;
    put_head(writer, RECORD_PASS, sizeof(body));
    put(writer, body, sizeof(body));
}

void capture_writer_add(struct capture_writer *writer, const char *question,
                        const struct capture_answer *answer)
{
    uint32_t known = writer->questions.count;
    uint32_t number = numbering_add(&writer->questions, question, strlen(question));
    uint8_t head[ANSWER_HEAD_SIZE];

    if (number == 0 || number > CAPTURE_MOST_QUESTIONS)
        note_error(writer, number == 0 ? -ENOMEM : -E2BIG);
    if (number > known)
        put_text(writer, RECORD_QUESTION, question);
    put_le(head, 4, number - 1);
    put_le(head + 4, 4, (uint32_t)answer->result);
    put_le(head + 8, 8, (uint64_t)answer->time_ns);
    put_head(writer, RECORD_ANSWER, sizeof(head) + answer->size);
    put(writer, head, sizeof(head));
    put(writer, answer->bytes, answer->size);
}

int capture_writer_end_pass(struct capture_writer *writer)
{
    put_head(writer, RECORD_PASS_END, 0);
    if (flush(writer) < 0 || ++writer->passes < FEWEST_PASSES || !*writer->draft)
        return writer->error;
    if (rename(writer->draft, writer->path) < 0)
        note_error(writer, -errno);
    else
        *writer->draft = '\0';
    return writer->error;
}
