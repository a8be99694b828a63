/* The bytes in a perf ring, as the reader asks the kernel to write them. */
#pragma once

#include "collectors/trace/trace.h"

/* The events that share a ring. */
struct record_layout {
    const struct trace_event *events;
    unsigned event_count;
    /* Before Linux 4.1 times are on the scheduler's clock, and each sample holds a perf_reading. */
    bool own_clock;
};

/* What read() gives. */
struct perf_reading {
    uint64_t count;
    uint64_t enabled_ns;
};

enum record_kind {
    RECORD_SAMPLE,
    RECORD_LOST,
    RECORD_OTHER,
};

struct ring_record {
    enum record_kind kind;
    size_t size;
    struct trace_record sample;
    uint64_t enabled_ns; /* with own_clock: the event's age when it fired */
};

void records_describe(const struct record_layout *layout, const struct trace_event *event,
                      struct perf_event_attr *attr);
/* The first record in the bytes; -EBADMSG if it is cut or belongs to none of the events. */
int records_parse(const struct record_layout *layout, const uint8_t *bytes, size_t size,
                  struct ring_record *record);
/* For a ring's source, with its layout as the context. */
scrubber records_scrub;
