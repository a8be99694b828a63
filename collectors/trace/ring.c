#include "collectors/trace/ring.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>

#include "common/clock.h"

#define LEAST_RING_SIZE ((size_t)16 * 1024)
/* A ring with less room than this may have refused a record. */
#define ROOM_FOR_A_RECORD 512

/* All processes of a user share one allowance of locked memory, so settle for less if need be. */
static int map_ring(struct ring *ring)
{
    int error;

    while ((error = source_map(ring->sources[0], ring->size)) < 0) {
        if ((error != -EPERM && error != -ENOMEM) || ring->size <= LEAST_RING_SIZE)
            return error;
        ring->size /= 2;
    }
    return 0;
}

static int open_event(struct ring *ring, struct kernel *kernel, const char *name,
                      const struct record_layout *layout, unsigned index)
{
    const struct trace_event *event = &layout->events[index];
    struct source **source = &ring->sources[index];
    struct perf_event_attr attr;
    int error;

    records_describe(layout, event, &attr);
    error = source_open_perf(kernel, source, &attr, ring->cpu, NULL, "trace %s %s cpu%d%s", name,
                             event->name, ring->cpu, layout->own_clock ? " own clock" : "");
    /* Until the event has a ring its records go nowhere, so none escapes the filter. */
    if (error >= 0 && event->filter[0])
        error = source_set_filter(*source, event->filter);
    if (error < 0)
        return error;
    if (index > 0)
        return source_share_ring(*source, ring->sources[0]);
    source_set_scrubber(*source, records_scrub, layout);
    return map_ring(ring);
}

int ring_open(struct kernel *kernel, const char *name, const struct record_layout *layout, int cpu,
              size_t size, struct ring **ring)
{
    struct ring *opened = calloc(1, sizeof(*opened));

    if (!opened)
        return -ENOMEM;
    opened->cpu = cpu;
    opened->size = size;
    for (unsigned i = 0; i < layout->event_count; i++) {
        int error = open_event(opened, kernel, name, layout, i);

        if (error < 0) {
            ring_close(opened);
            return error;
        }
    }
    *ring = opened;
    return 0;
}

void ring_close(struct ring *ring)
{
    if (!ring)
        return;
    for (unsigned i = TRACE_MAX_EVENTS; i-- > 0;)
        source_close(&ring->sources[i]);
    free(ring);
}

static int refill(struct ring *ring)
{
    ssize_t size = source_read_ring(ring->sources[0], ring->bytes, sizeof(ring->bytes));

    if (size < 0)
        return (int)size;
    ring->at = 0;
    ring->filled = (size_t)size;
    ring->taken += (size_t)size;
    ring->emptied = size == 0;
    return 0;
}

/* The kernel tells of a loss only with the next record that fits, and that may never come. */
static enum ring_state note_emptied(struct ring *ring)
{
    if (ring->taken + ROOM_FOR_A_RECORD <= ring->size)
        return RING_EMPTY;
    ring->loss_foreseen = true;
    return RING_LOST;
}

int ring_peek(struct ring *ring, const struct record_layout *layout)
{
    while (!ring->has_next) {
        bool foreseen = ring->loss_foreseen;
        int error;

        if (ring->emptied)
            return RING_EMPTY;
        if (ring->at == ring->filled && (error = refill(ring)) < 0)
            return error;
        if (ring->emptied)
            return (int)note_emptied(ring);
        error = records_parse(layout, ring->bytes + ring->at, ring->filled - ring->at, &ring->next);
        if (error < 0)
            return error;
        ring->at += ring->next.size;
        ring->has_next = ring->next.kind == RECORD_SAMPLE;
        ring->loss_foreseen = false;
        if (ring->next.kind == RECORD_LOST && !foreseen)
            return RING_LOST;
    }
    return RING_HAS_NEXT;
}

static int read_age(struct source *source, uint64_t *enabled_ns)
{
    struct perf_reading reading;
    ssize_t size = source_read_bytes(source, &reading, sizeof(reading));

    if (size < 0)
        return (int)size;
    if (size != sizeof(reading) || reading.enabled_ns > INT64_MAX / 8)
        return -EBADMSG;
    *enabled_ns = reading.enabled_ns;
    return 0;
}

bool ring_is_alive(struct ring *ring)
{
    uint64_t before = 0, after = 0;

    return read_age(ring->sources[0], &before) == 0 && read_age(ring->sources[0], &after) == 0 &&
           after > before;
}

/* An event's age is on the records' clock, and can be had both for a record and for now. */
int ring_clock_offset(struct ring *ring, const struct record_layout *layout, struct kernel *kernel,
                      int64_t *offset_ns)
{
    struct source *source = ring->sources[ring->next.sample.event - layout->events];
    int64_t asked_ns = kernel_now(kernel);
    uint64_t age_ns = 0;
    int error = read_age(source, &age_ns);
    int64_t fired_ns;

    if (error < 0)
        return error;
    fired_ns = source_time(source) - ((int64_t)age_ns - (int64_t)ring->next.enabled_ns);
    *offset_ns = fired_ns - ring->next.sample.time_ns;
    return source_time(source) - asked_ns > MILLISECOND ? -EAGAIN : 0;
}
