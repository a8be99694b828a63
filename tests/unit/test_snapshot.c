/* The snapshot in shared memory, with a writer and a reader at work at once. */
#include "tests/unit/support/rig.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/text.h"
#include "exporter/core/snapshot_file.h"

#define TICKS 20000

struct world {
    char path[32];
    int directory;
    struct snapshot_file *file;
    struct snapshot written, read;
};

static int set_up(void **state)
{
    struct world *world = calloc(1, sizeof(*world));

    assert_non_null(world);
    (void)text_copy(world->path, sizeof(world->path), "/tmp/snapshot.XXXXXX");
    assert_non_null(mkdtemp(world->path));
    world->directory = open(world->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    assert_int_equal(snapshot_file_create(world->directory, METRICS_FILE, &world->file), 0);
    *state = world;
    return 0;
}

static int tear_down(void **state)
{
    struct world *world = *state;

    snapshot_file_close(world->file);
    (void)unlinkat(world->directory, METRICS_FILE, 0);
    (void)close(world->directory);
    (void)rmdir(world->path);
    free(world);
    return 0;
}

/* Everything follows from the tick, and both halves of each value change, so a tear shows. */
static void fill(struct snapshot *snapshot, uint32_t tick)
{
    uint32_t layout = tick / 7 + 1;

    snapshot->header = (struct snapshot_header){
        .tick = tick, .layout = layout, .row_count = layout % 40 + 1, .published_ns = tick};
    for (uint32_t row = 0; row < snapshot->header.row_count; row++) {
        char *label = snapshot->labels + snapshot->header.label_bytes;

        snapshot->rows[row] =
            (struct snapshot_row){METRIC_COLLECTOR_UP, snapshot->header.label_bytes};
        snapshot->values[row] = tick / 3.0 + row;
        (void)text_format(label, 32, "%u/%u", layout, row);
        snapshot->header.label_bytes += (uint32_t)strlen(label) + 1;
    }
}

static void *write_all_ticks(void *argument)
{
    struct world *world = argument;

    for (uint32_t tick = 1; tick <= TICKS; tick++) {
        fill(&world->written, tick);
        snapshot_file_write(world->file, &world->written);
    }
    return NULL;
}

/* Both sides use one mapping, so that the thread sanitizer sees them meet. */
static void a_reader_sees_only_whole_snapshots(void **state)
{
    struct world *world = *state;
    struct snapshot *expected = calloc(1, sizeof(*expected)), *read = &world->read;
    pthread_t writer;

    assert_int_equal(pthread_create(&writer, NULL, write_all_ticks, world), 0);
    while (read->header.tick != TICKS) {
        int result = snapshot_file_read(world->file, read);

        assert_true(result >= 0 || result == -EAGAIN);
        if (result <= 0)
            continue;
        fill(expected, read->header.tick);
        assert_memory_equal(&read->header, &expected->header, sizeof(read->header));
        assert_memory_equal(read->values, expected->values,
                            read->header.row_count * sizeof(double));
        assert_memory_equal(read->labels, expected->labels, read->header.label_bytes);
    }
    assert_int_equal(pthread_join(writer, NULL), 0);
    assert_int_equal(snapshot_file_read(world->file, read), 0);
    free(expected);
}

static void assert_refused(struct world *world)
{
    snapshot_file_write(world->file, &world->written);
    assert_int_equal(snapshot_file_read(world->file, &world->read), -EBADMSG);
    assert_true(snapshot_is_stale(&world->read, 1));
}

static void a_snapshot_out_of_bounds_is_refused(void **state)
{
    struct world *world = *state;
    struct snapshot *snapshot = &world->written;

    fill(snapshot, 10);
    snapshot->rows[1].metric = METRIC_COUNT;
    assert_refused(world);
    fill(snapshot, 20);
    snapshot->rows[1].labels = SNAPSHOT_LABEL_BYTES;
    assert_refused(world);
    fill(snapshot, 30);
    snapshot->header.label_bytes--;
    assert_refused(world);
    fill(snapshot, 40);
    snapshot->values[0] = NAN;
    assert_refused(world);
}

static void a_writer_that_died_halfway_leaves_nothing_to_serve(void **state)
{
    struct world *world = *state;
    int fd = openat(world->directory, METRICS_FILE, O_RDWR | O_CLOEXEC);
    const uint32_t odd_sequence = 3;

    fill(&world->written, 1);
    snapshot_file_write(world->file, &world->written);
    assert_int_equal(snapshot_file_read(world->file, &world->read), 1);
    assert_int_equal(pwrite(fd, &odd_sequence, 4, 4), 4);
    assert_int_equal(snapshot_file_read(world->file, &world->read), -EAGAIN);
    assert_true(snapshot_is_stale(&world->read, 2));
    (void)close(fd);
}

static void the_file_is_private_and_tied_to_this_version(void **state)
{
    struct world *world = *state;
    int fd = openat(world->directory, METRICS_FILE, O_RDWR | O_CLOEXEC);
    struct snapshot_file *mapped;
    struct stat status;

    assert_int_equal(fstat(fd, &status), 0);
    assert_int_equal(status.st_mode & 077, 0);
    assert_int_equal(snapshot_file_map(fd, &mapped), 0);
    snapshot_file_close(mapped);
    assert_int_equal(pwrite(fd, "else", 4, 0), 4);
    assert_int_equal(snapshot_file_map(fd, &mapped), -EPROTO);
    (void)close(fd);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(a_reader_sees_only_whole_snapshots),
        TEST(a_snapshot_out_of_bounds_is_refused),
        TEST(a_writer_that_died_halfway_leaves_nothing_to_serve),
        TEST(the_file_is_private_and_tied_to_this_version),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
