/*
 * The snapshot reader, and all that is made from what it lets through. Each line of the input is a
 * row, "METRIC VALUE" and a tab before each label; or "!OFFSET BYTE", which damages the file.
 */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/text.h"
#include "exporter/commands/top_view.h"
#include "exporter/core/snapshot_file.h"
#include "exporter/http/page.h"
#include "tests/fuzz/fuzz.h"

#define MAX_DAMAGE 16

struct bench {
    int directory;
    struct snapshot written;
    struct readings read, nothing;
    struct top_view view;
    unsigned damage_count;
    struct damage {
        size_t offset;
        uint8_t byte;
    } damage[MAX_DAMAGE];
};

static uint32_t metric_named(const char *name)
{
    for (uint32_t metric = 0; metric < METRIC_COUNT; metric++)
        if (strcmp(name, metric_table[metric].name) == 0)
            return metric;
    return (uint32_t)strtoul(name, NULL, 10);
}

static void add_row(struct snapshot *snapshot, char *line)
{
    struct snapshot_header *header = &snapshot->header;
    char *value = strsep(&line, "\t");
    uint32_t metric = metric_named(strsep(&value, " "));

    snapshot->values[header->row_count] = value ? strtod(value, NULL) : 1;
    snapshot->rows[header->row_count++] = (struct snapshot_row){metric, header->label_bytes};
    for (unsigned i = 0; metric < METRIC_COUNT && i < metric_label_count(metric); i++) {
        const char *label = line ? strsep(&line, "\t") : "";

        memcpy(snapshot->labels + header->label_bytes, label, strlen(label) + 1);
        header->label_bytes += (uint32_t)strlen(label) + 1;
    }
}

static void describe(struct bench *bench, char *text)
{
    bench->written.header = (struct snapshot_header){.tick = 1,
                                                     .layout = 1,
                                                     .published_ns = SECOND,
                                                     .elapsed_ns = SECOND,
                                                     .interval_ns = SECOND};
    bench->damage_count = 0;
    while (text && *text && bench->written.header.row_count < SNAPSHOT_MAX_ROWS) {
        char *line = strsep(&text, "\n"), *rest;

        if (*line != '!') {
            add_row(&bench->written, line);
        } else if (bench->damage_count < MAX_DAMAGE) {
            struct damage *damage = &bench->damage[bench->damage_count++];

            damage->offset = strtoul(line + 1, &rest, 10) % sizeof(struct snapshot);
            damage->byte = (uint8_t)strtoul(rest, NULL, 10);
        }
    }
}

static void check_outputs(struct bench *bench)
{
    const struct snapshot *snapshot = &bench->read.metrics;
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);

    REQUIRE(out != NULL);
    check_bodies(snapshot);
    (void)snapshot_is_stale(snapshot, SECOND);
    page_print(snapshot, out);
    REQUIRE(fflush(out) == 0 && !strstr(text, "<script"));
    bench->read.private_rows.header.layout = 0;
    snapshot_copy(&bench->read.private_rows, snapshot);
    for (int has_past = 0; has_past < 2; has_past++)
        if (top_view_fill(&bench->view, has_past ? &bench->read : &bench->nothing, &bench->read, 0,
                          has_past ? BY_MEMORY : BY_GPU_TIME))
            top_view_print_json(out, &bench->view, snapshot->header.wall_ns);
    REQUIRE(fclose(out) == 0 && is_utf8(text, size));
    free(text);
}

/* Returns a descriptor of the file. Its sequence stays whole, or the reader would wait. */
static int write_file(struct bench *bench)
{
    struct snapshot_file *file = NULL;

    REQUIRE(snapshot_file_create(bench->directory, METRICS_FILE, &file) == 0);
    snapshot_file_write(file, &bench->written);
    snapshot_file_close(file);
    int fd = openat(bench->directory, METRICS_FILE, O_RDWR | O_CLOEXEC);
    off_t start = lseek(fd, 0, SEEK_END) - (off_t)sizeof(struct snapshot);
    for (unsigned i = 0; i < bench->damage_count; i++)
        REQUIRE(pwrite(fd, &bench->damage[i].byte, 1, start + (off_t)bench->damage[i].offset) == 1);
    return fd;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static struct bench bench = {.directory = -1};
    struct snapshot_file *file = NULL;
    char *text = copy_as_text(bytes, LESSER(size, SNAPSHOT_LABEL_BYTES / 2));

    if (bench.directory < 0)
        bench.directory = open(scratch_folder(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    describe(&bench, text);
    free(text);
    int fd = write_file(&bench);
    REQUIRE(snapshot_file_map(fd, &file) == 0 && close(fd) == 0);

    bench.read.metrics.header = (struct snapshot_header){0};
    int result = snapshot_file_read(file, &bench.read.metrics);
    if (result == 1)
        check_outputs(&bench);
    else
        REQUIRE((result == -EBADMSG || result == -EAGAIN) && !bench.read.metrics.header.row_count);
    snapshot_file_close(file);
    return 0;
}
