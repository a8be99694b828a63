/* The start and stop of each core's work, from the tracepoint of a profiling build. */
#pragma once

#include <errno.h>

#include "collectors/collector.h"
#include "collectors/trace/trace.h"

/* Core 0 is the vertex processor (GP). The others are the fragment processors (PP). */
#define UTGARD_CORES 9

struct core_event {
    unsigned core;
    bool is_start;
    uint32_t pid, tid;               /* of a start */
    uint32_t counts[2], selected[2]; /* of a stop: what the job counted, and which events */
};

struct core_events {
    struct trace *trace; /* NULL unless it is open */
    struct trace_event event;
    const struct trace_field *id, *words[3];
};

/* The name tells readers apart in a capture. Reports failures. Close it with trace_close(). */
int core_events_open(struct core_events *events, const struct environment *env,
                     struct report *report, const char *name);
/* Whether that failure is this kernel's or these privileges' last word, so that we do without. */
static inline bool core_events_are_denied(int error)
{
    return error == -ENOENT || error == -EACCES || error == -EPERM || error == -ENOSYS ||
           error == -EINVAL || error == -EOPNOTSUPP || error == -EBADMSG;
}
/* False for the many other records that share the tracepoint. */
bool core_events_decode(const struct core_events *events, struct trace_data data,
                        struct core_event *event);
