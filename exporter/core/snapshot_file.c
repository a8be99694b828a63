/*
 * A sequence lock. The count is odd while the writer is at work, and a reader keeps its copy only
 * if the count was even and the same before and after. All shared words are moved as 32-bit
 * atomics, which no supported CPU tears.
 */
#include "exporter/core/snapshot_file.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "common/base.h"
#include "common/clock.h"
#include "common/text.h"

/* The sanitizer ignores fences. It needs none here, since every shared access is atomic. */
#if defined(__SANITIZE_THREAD__) && __GNUC__ >= 11
#pragma GCC diagnostic ignored "-Wtsan"
#endif

#define FORMAT_VERSION 1
#define READ_ATTEMPTS 200
#define READ_PAUSE (500 * MICROSECOND)

typedef uint32_t __attribute__((may_alias)) word;

struct snapshot_file {
    uint32_t fingerprint;
    uint32_t sequence;
    struct snapshot snapshot;
};

/* Rows name metrics by number, so both sides must have the same table. */
static uint32_t fingerprint(void)
{
    uLong sum = FORMAT_VERSION + sizeof(struct snapshot_file);

    for (const struct metric_info *m = metric_table; m < metric_table + METRIC_COUNT; m++) {
        sum = crc32(sum, (const Bytef *)m->name, (uInt)strlen(m->name) + 1);
        sum = crc32(sum, (const Bytef *)m->labels, (uInt)strlen(m->labels) + 1);
    }
    return (uint32_t)sum;
}

static void copy_words(void *to, const void *from, size_t size)
{
    for (size_t i = 0; i * sizeof(word) < size; i++) {
        word value = __atomic_load_n((const word *)from + i, __ATOMIC_RELAXED);

        __atomic_store_n((word *)to + i, value, __ATOMIC_RELAXED);
    }
}

static void copy_body(struct snapshot *to, const struct snapshot *from,
                      const struct snapshot_header *header, bool with_rows)
{
    copy_words(to->values, from->values, header->row_count * sizeof(*to->values));
    if (with_rows) {
        copy_words(to->rows, from->rows, header->row_count * sizeof(*to->rows));
        copy_words(to->labels, from->labels, header->label_bytes);
    }
}

static int map(int fd, int protection, struct snapshot_file **file)
{
    void *mapping = mmap(NULL, sizeof(**file), protection, MAP_SHARED, fd, 0);

    if (mapping == MAP_FAILED)
        return -errno;
    *file = mapping;
    return 0;
}

int snapshot_file_create(int directory, const char *name, struct snapshot_file **file)
{
    (void)unlinkat(directory, name, 0);
    int fd = openat(directory, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return -errno;
    int result = -posix_fallocate(fd, 0, sizeof(**file));
    if (result == 0)
        result = map(fd, PROT_READ | PROT_WRITE, file);
    (void)close(fd);
    if (result < 0) {
        (void)unlinkat(directory, name, 0);
        return result;
    }
    (*file)->fingerprint = fingerprint();
    return 0;
}

void snapshot_file_write(struct snapshot_file *file, const struct snapshot *snapshot)
{
    const struct snapshot_header *header = &snapshot->header;
    uint32_t sequence = file->sequence;

    __atomic_store_n(&file->sequence, sequence + 1, __ATOMIC_RELAXED);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    copy_body(&file->snapshot, snapshot, header,
              sequence == 0 || file->snapshot.header.layout != header->layout);
    copy_words(&file->snapshot.header, header, sizeof(*header));
    __atomic_store_n(&file->sequence, sequence + 2, __ATOMIC_RELEASE);
}

int snapshot_file_map(int fd, struct snapshot_file **file)
{
    struct snapshot_file *mapped = NULL;
    struct stat status;

    if (fstat(fd, &status) < 0)
        return -errno;
    if (status.st_size != sizeof(**file))
        return -EPROTO;
    int result = map(fd, PROT_READ, &mapped);
    if (!mapped)
        return result;
    if (mapped->fingerprint != fingerprint()) {
        snapshot_file_close(mapped);
        return -EPROTO;
    }
    *file = mapped;
    return 0;
}

/* 73 years, so that readers can add and subtract a few such times. */
static bool is_sound_time(int64_t ns)
{
    return ns >= 0 && ns < INT64_MAX / 4;
}

static bool header_is_sound(const struct snapshot_header *header)
{
    return header->row_count <= SNAPSHOT_MAX_ROWS && header->label_bytes <= SNAPSHOT_LABEL_BYTES &&
           is_sound_time(header->published_ns) && is_sound_time(header->sampled_ns) &&
           is_sound_time(header->elapsed_ns) && is_sound_time(header->interval_ns);
}

/* Labels lie in row order and are not shared, which bounds the text that a snapshot gives. */
static bool rows_are_sound(const struct snapshot *snapshot)
{
    uint32_t offset = 0, previous_metric = METRIC_COUNT;
    unsigned label_count = 0;

    for (uint32_t i = 0; i < snapshot->header.row_count; i++) {
        const struct snapshot_row *row = &snapshot->rows[i];

        if (row->metric >= METRIC_COUNT || (i > 0 && row->metric < previous_metric) ||
            row->labels != offset)
            return false;
        if (row->metric != previous_metric)
            label_count = metric_label_count(row->metric);
        previous_metric = row->metric;
        for (unsigned label = 0; label < label_count; label++) {
            size_t left = snapshot->header.label_bytes - offset;
            size_t length = strnlen(snapshot->labels + offset, left);

            if (length == left || !text_is_utf8(snapshot->labels + offset))
                return false;
            offset += (uint32_t)length + 1;
        }
    }
    return true;
}

static bool values_are_sound(const struct snapshot *snapshot)
{
    for (uint32_t i = 0; i < snapshot->header.row_count; i++)
        if (!isfinite(snapshot->values[i]))
            return false;
    return true;
}

static int try_read(const struct snapshot_file *file, struct snapshot *copy)
{
    struct snapshot_header header, *had = &copy->header;
    uint32_t sequence = __atomic_load_n(&file->sequence, __ATOMIC_ACQUIRE);

    if (sequence % 2)
        return -EAGAIN;
    copy_words(&header, &file->snapshot.header, sizeof(header));
    bool sound = header_is_sound(&header), changed = memcmp(&header, had, sizeof(header)) != 0;
    bool new_rows = header.layout != had->layout || header.row_count != had->row_count ||
                    header.label_bytes != had->label_bytes;
    if (sound && changed)
        copy_body(copy, &file->snapshot, &header, new_rows);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    if (__atomic_load_n(&file->sequence, __ATOMIC_RELAXED) != sequence)
        return -EAGAIN;
    if (!changed)
        return header.published_ns ? 0 : -ENODATA;
    *had = header;
    return sound && (!new_rows || rows_are_sound(copy)) && values_are_sound(copy) ? 1 : -EBADMSG;
}

int snapshot_file_read(const struct snapshot_file *file, struct snapshot *copy)
{
    for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
        int result = try_read(file, copy);

        if (result < 0)
            memset(&copy->header, 0, sizeof(copy->header));
        if (result != -EAGAIN)
            return result == -ENODATA ? -EAGAIN : result;
        struct timespec pause = to_timespec(READ_PAUSE);
        (void)nanosleep(&pause, NULL);
    }
    return -EAGAIN;
}

void snapshot_file_close(struct snapshot_file *file)
{
    if (file)
        (void)munmap(file, sizeof(*file));
}
