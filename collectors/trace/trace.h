/*
 * The tracepoint reader. It sets nothing up in tracefs and never wakes by itself: records wait in
 * one perf ring for each CPU until a sample drains them, merged by time.
 *
 * The kernel does not unload a module while one of its own tracepoints is open.
 */
#pragma once

#include "collectors/kernel/kernel.h"
#include "collectors/report.h"
#include "collectors/trace/format.h"

#define TRACE_MAX_EVENTS 4

struct trace;

/* One tracepoint. It must stay where it is for as long as a reader uses it. */
struct trace_event {
    const char *name; /* "system/event" */
    struct trace_format format;
    char filter[192]; /* optional, in the kernel's syntax */
    bool wants_task;  /* it fires in a task that matters, not in one that it merely interrupts */
};

struct trace_record {
    const struct trace_event *event;
    int64_t time_ns; /* on kernel_now()'s clock, and never less than that of the one before */
    int pid, tid;    /* 0 unless the event wants its task, and that is in our pid namespace */
    struct trace_data data;
};

/*
 * What one drain covered. Every record up to complete_ns was handed over. If that is before to_ns,
 * the records in between are lost: forget whatever they could have ended.
 */
struct trace_span {
    int64_t from_ns, complete_ns, to_ns;
};

typedef void trace_handler(void *context, const struct trace_record *record);

/* Fills in the name and format. -ENOENT if the kernel lacks the event. */
int trace_event_find(struct kernel *kernel, const char *name, struct trace_event *event);
/* Reports the problem that fits an error of trace_event_find(), and returns the error. */
int trace_report_missing(struct report *report, int error, const char *name);

/*
 * Starts to record. The name tells this reader from others in a capture. The ring size is for each
 * CPU, a power of 2 from 16 KiB; the kernel allows a user about 512 KiB in all. Reports failures.
 */
int trace_open(struct kernel *kernel, struct report *report, const char *name,
               const struct trace_event *events, unsigned event_count, size_t ring_size,
               struct trace **trace);
/* Accepts NULL, and leaves NULL behind. */
void trace_close(struct trace **trace);

/*
 * Hands over the records up to now. It follows CPU hotplug, reports lost records and failures, and
 * asks for an earlier sample if a ring would otherwise fill.
 */
int trace_drain(struct trace *trace, struct report *report, trace_handler *handler, void *context,
                struct trace_span *span);
