/* One CPU's perf events and the ring that they share. */
#pragma once

#include "collectors/trace/records.h"

struct ring {
    int cpu;
    size_t size;
    struct source *sources[TRACE_MAX_EVENTS]; /* the first owns the ring */

    struct ring_record next; /* the oldest sample that was not handed over */
    bool has_next;
    bool emptied;       /* in this drain */
    size_t taken;       /* bytes, in this drain */
    bool loss_foreseen; /* it was found full, so the kernel's note of the loss is no news */

    size_t at, filled;
    uint8_t bytes[4096];
};

enum ring_state {
    RING_EMPTY,
    RING_HAS_NEXT,
    RING_LOST, /* records are missing at this point; look again for what follows */
};

/* -ENODEV if the CPU is offline, -EINVAL or -E2BIG if the kernel does not know the layout. */
int ring_open(struct kernel *kernel, const char *name, const struct record_layout *layout, int cpu,
              size_t size, struct ring **ring);
void ring_close(struct ring *ring);

/* Makes `next` the oldest sample, if there is one. Returns an enum ring_state. */
int ring_peek(struct ring *ring, const struct record_layout *layout);
/* False once its CPU has been offline: the events stay stopped when it comes back. */
bool ring_is_alive(struct ring *ring);
/* With own_clock and a `next`: what to add to record times. -EAGAIN if we were held up. */
int ring_clock_offset(struct ring *ring, const struct record_layout *layout, struct kernel *kernel,
                      int64_t *offset_ns);
