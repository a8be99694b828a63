#include "collectors/trace/trace.h"

#include <errno.h>
#include <stdlib.h>

#include "collectors/system/cpus.h"
#include "collectors/trace/ring.h"
#include "common/clock.h"
#include "common/text.h"

/* Vendor kernels also take CPUs offline by themselves and tell nobody, old ones to save power. */
#define CPU_CHECK_PERIOD (30 * SECOND)
#define OLD_CPU_CHECK_PERIOD (SECOND / 2)
/* Load comes in bursts, so the pace that one needed is kept for a while. */
#define PACE_HOLD (10 * SECOND)
/* However long the interval, a load that begins in it must not fill a ring before we look. */
#define SLOWEST_PACE (2 * SECOND)
/* A record that is further than this from the drains around it is on another clock. */
#define CLOCK_TOLERANCE (5 * SECOND)

struct trace {
    struct kernel *kernel;
    char name[48];
    struct record_layout layout;
    size_t ring_size;
    struct ring *rings[MAX_CPUS];
    uint64_t cpus; /* those with a ring */

    struct source *uevents; /* optional */
    int64_t uevent_count, suspended_ns, cpus_checked_ns;

    int64_t drained_ns;
    int64_t resumed_ns; /* records before this are from a stretch with losses */
    int64_t clock_offset_ns;
    bool clock_known;
    int64_t pace_ns, pace_set_ns;
};

/* One call of trace_drain(). */
struct drain {
    trace_handler *handler;
    void *context;
    struct trace_span span;
    bool lost, overflowed;
    int64_t latest_ns; /* of the records so far */
};

int trace_event_find(struct kernel *kernel, const char *name, struct trace_event *event)
{
    static const char *const roots[] = {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"};
    char text[8192];
    ssize_t length = -ENOENT;

    for (size_t i = 0; i < COUNT_OF(roots) && length == -ENOENT; i++)
        length = kernel_read(kernel, text, sizeof(text), "%s/events/%s/format", roots[i], name);
    if (length < 0)
        return (int)length;
    *event = (struct trace_event){.name = name};
    return trace_format_parse(text, &event->format);
}

int trace_report_missing(struct report *report, int error, const char *name)
{
    if (error != -ENOENT)
        return report_errno(report, error, "the format of trace event %s", name);
    report_problem(report, PROBLEM_NO_TRACEPOINTS, "%s is not in /sys/kernel/tracing/events", name);
    return error;
}

static int add_ring(struct trace *trace, int cpu)
{
    struct ring **ring = &trace->rings[cpu];
    int error = ring_open(trace->kernel, trace->name, &trace->layout, cpu, trace->ring_size, ring);

    if ((error == -EINVAL || error == -E2BIG) && !trace->cpus && !trace->layout.own_clock) {
        trace->layout.own_clock = true;
        error = ring_open(trace->kernel, trace->name, &trace->layout, cpu, trace->ring_size, ring);
    }
    if (error == 0)
        trace->cpus |= CPU_BIT(cpu);
    return error;
}

static void remove_ring(struct trace *trace, int cpu)
{
    ring_close(trace->rings[cpu]);
    trace->rings[cpu] = NULL;
    trace->cpus &= ~CPU_BIT(cpu);
}

/* Gives each online CPU a ring that works. Returns 1 if that took any change. */
static int follow_cpus(struct trace *trace, struct report *report)
{
    struct cpu_list online;
    int error = cpus_online(trace->kernel, &online);
    bool changed = false;

    if (error < 0 || online.beyond_limit)
        return report_errno(report, error < 0 ? error : -ERANGE, "the list of online CPUs");
    FOR_EACH_CPU (cpu, trace->cpus | online.set) {
        if (trace->rings[cpu] && ring_is_alive(trace->rings[cpu]))
            continue;
        changed = true;
        remove_ring(trace, cpu);
        error = online.set & CPU_BIT(cpu) ? add_ring(trace, cpu) : 0;
        if (error < 0 && error != -ENODEV)
            return report_errno(report, error, "perf_event_open for %s",
                                trace->layout.events[0].name);
    }
    if (!trace->cpus)
        return report_errno(report, -ENODEV, "perf_event_open on any CPU");
    trace->cpus_checked_ns = kernel_now(trace->kernel);
    return changed;
}

/* Looking at every CPU wakes them all. Hotplug sends a uevent, except for a system suspend. */
static bool cpus_may_have_changed(struct trace *trace)
{
    int64_t suspended_ns = kernel_suspended_ns(trace->kernel);
    int64_t period_ns = trace->layout.own_clock ? OLD_CPU_CHECK_PERIOD : CPU_CHECK_PERIOD;
    int64_t count = 0;
    bool counted = trace->uevents && source_read_number(trace->uevents, &count) >= 0;
    bool unchanged = counted && count == trace->uevent_count &&
                     suspended_ns - trace->suspended_ns < 10 * MILLISECOND;

    trace->uevent_count = count;
    trace->suspended_ns = suspended_ns;
    return !unchanged || kernel_now(trace->kernel) - trace->cpus_checked_ns >= period_ns;
}

int trace_open(struct kernel *kernel, struct report *report, const char *name,
               const struct trace_event *events, unsigned event_count, size_t ring_size,
               struct trace **trace)
{
    struct trace *opened = calloc(1, sizeof(*opened));
    int error;

    if (!opened)
        return -ENOMEM;
    opened->kernel = kernel;
    (void)text_copy(opened->name, sizeof(opened->name), name);
    opened->layout = (struct record_layout){.events = events, .event_count = event_count};
    opened->ring_size = ring_size;
    (void)source_open(kernel, &opened->uevents, SOURCE_ATTRIBUTE, "/sys/kernel/uevent_seqnum");
    (void)cpus_may_have_changed(opened);
    error = follow_cpus(opened, report);
    if (error < 0) {
        trace_close(&opened);
        return error;
    }
    opened->drained_ns = opened->resumed_ns = kernel_now(kernel);
    *trace = opened;
    return 0;
}

void trace_close(struct trace **trace)
{
    if (!*trace)
        return;
    for (int cpu = 0; cpu < MAX_CPUS; cpu++)
        ring_close((*trace)->rings[cpu]);
    source_close(&(*trace)->uevents);
    free(*trace);
    *trace = NULL;
}

static void note_loss(struct drain *drain)
{
    if (!drain->lost)
        drain->span.complete_ns = drain->latest_ns;
    drain->lost = true;
}

static int peek(struct trace *trace, struct ring *ring, struct drain *drain)
{
    int state;

    while ((state = ring_peek(ring, &trace->layout)) == RING_LOST) {
        note_loss(drain);
        drain->overflowed = true;
    }
    return state;
}

/* The two clocks drift apart, and by a leap in a system suspend. */
static int follow_clock(struct trace *trace, struct ring *ring)
{
    int64_t offset_ns = 0;
    int error = ring_clock_offset(ring, &trace->layout, trace->kernel, &offset_ns);

    if (error < 0 && error != -EAGAIN)
        return error;
    /* A delay only ever makes the offset too great. */
    if (error == 0 || !trace->clock_known || offset_ns < trace->clock_offset_ns ||
        offset_ns > trace->clock_offset_ns + 100 * MILLISECOND)
        trace->clock_offset_ns = offset_ns;
    trace->clock_known = true;
    return 0;
}

/* Gives the CPUs that have records. */
static int begin_merge(struct trace *trace, struct drain *drain, uint64_t *pending)
{
    FOR_EACH_CPU (cpu, trace->cpus) {
        struct ring *ring = trace->rings[cpu];
        int state;

        ring->emptied = false;
        ring->taken = 0;
        state = peek(trace, ring, drain);
        if (state < 0)
            return state;
        if (state == RING_HAS_NEXT)
            *pending |= CPU_BIT(cpu);
    }
    if (trace->layout.own_clock && *pending)
        return follow_clock(trace, trace->rings[cpus_next(*pending, 0)]);
    return 0;
}

static struct ring *oldest_ring(const struct trace *trace, uint64_t pending)
{
    struct ring *oldest = NULL;

    FOR_EACH_CPU (cpu, pending) {
        struct ring *ring = trace->rings[cpu];

        if (!oldest || ring->next.sample.time_ns < oldest->next.sample.time_ns)
            oldest = ring;
    }
    return oldest;
}

/*
 * Only records from before the drain began are handed over. Whatever caused one of those is in
 * its ring by now, which cannot be said of a later one when another CPU's ring was read earlier.
 */
static int merge(struct trace *trace, struct drain *drain)
{
    uint64_t pending = 0;
    int state = begin_merge(trace, drain, &pending);
    struct ring *ring;

    while (state >= 0 && (ring = oldest_ring(trace, pending))) {
        struct trace_record record = ring->next.sample;

        record.time_ns += trace->clock_offset_ns;
        if (record.time_ns > source_time(ring->sources[0]) + CLOCK_TOLERANCE ||
            record.time_ns < drain->span.from_ns - CLOCK_TOLERANCE)
            return -ERANGE;
        if (record.time_ns > drain->span.to_ns)
            break;
        if (record.time_ns >= trace->resumed_ns && !drain->lost) {
            drain->latest_ns = record.time_ns = GREATER(record.time_ns, drain->latest_ns);
            drain->handler(drain->context, &record);
        }
        ring->has_next = false;
        state = peek(trace, ring, drain);
        if (state == RING_EMPTY)
            pending &= ~CPU_BIT(ring->cpu);
    }
    return LESSER(state, 0);
}

/* Asks to come back before the busiest ring is a third full. */
static void keep_pace(struct trace *trace, struct report *report, const struct drain *drain)
{
    const struct trace_span *span = &drain->span;
    double elapsed = (double)(span->complete_ns - span->from_ns), fullest = 0;

    FOR_EACH_CPU (cpu, trace->cpus) {
        const struct ring *ring = trace->rings[cpu];

        fullest = GREATER(fullest, (double)ring->taken / (double)ring->size);
    }
    if (span->to_ns - trace->pace_set_ns > PACE_HOLD)
        trace->pace_ns = 0;
    /* A few records in a short time are no trend, and nor is a stretch that we threw away. */
    if (fullest > 1.0 / 8 && drain->lost == drain->overflowed) {
        int64_t pace_ns = GREATER((int64_t)(elapsed / fullest / 3), 5 * MILLISECOND);

        if (!trace->pace_ns || pace_ns < trace->pace_ns * 2)
            trace->pace_set_ns = span->to_ns;
        if (!trace->pace_ns || pace_ns < trace->pace_ns)
            trace->pace_ns = pace_ns;
    }
    report_sample_within(report,
                         trace->pace_ns ? LESSER(trace->pace_ns, SLOWEST_PACE) : SLOWEST_PACE);
}

int trace_drain(struct trace *trace, struct report *report, trace_handler *handler, void *context,
                struct trace_span *span)
{
    int64_t now_ns = GREATER(kernel_now(trace->kernel), trace->drained_ns);
    struct drain drain = {.handler = handler, .context = context, .latest_ns = trace->drained_ns};
    int result = cpus_may_have_changed(trace) ? follow_cpus(trace, report) : 0;

    if (result < 0)
        return result;
    drain.span = (struct trace_span){trace->drained_ns, now_ns, now_ns};
    if (result > 0)
        note_loss(&drain);
    result = merge(trace, &drain);
    if (result < 0)
        return report_errno(report, result == -ERANGE ? -EBADMSG : result, "the %s of %s",
                            result == -ERANGE ? "clock" : "records", trace->layout.events[0].name);
    if (drain.lost) {
        /* Records were being lost until a moment ago, when the rings were put right. */
        trace->resumed_ns = GREATER(kernel_now(trace->kernel), now_ns);
        drain.span.to_ns = GREATER(trace->resumed_ns, drain.span.complete_ns + 1);
    }
    if (drain.overflowed)
        report_problem(report, PROBLEM_LOST_RECORDS, "the ring for %s filled up", trace->name);
    keep_pace(trace, report, &drain);
    trace->drained_ns = drain.span.to_ns;
    *span = drain.span;
    return 0;
}
