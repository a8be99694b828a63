/*
 * Frames, from the events that DRM sends when a page flip or an atomic commit reaches the screen.
 * It sends the same event to a program that waited for a vblank, but such a wait is announced by
 * an event of its own, and so can be left out. Listening does not turn vblank interrupts on.
 */
#include <errno.h>
#include <string.h>

#include "collectors/collector.h"
#include "collectors/frames/display.h"
#include "collectors/trace/trace.h"
#include "common/text.h"

#define MAX_DISPLAYS 8
#define RING_SIZE ((size_t)64 * 1024)
#define CARD_CHECK_PERIOD (60 * SECOND)

enum {
    DELIVERED,
    WAIT_QUEUED,
    EVENT_COUNT
};

struct vblank {
    uint64_t file;
    uint32_t crtc, sequence;
};

struct frames {
    const struct timeline *timeline;
    struct trace *trace;
    struct trace_event events[EVENT_COUNT];
    const struct trace_field *file[EVENT_COUNT], *crtc[EVENT_COUNT], *sequence[EVENT_COUNT];
    int64_t cards_checked_ns;
    unsigned wait_count;
    struct vblank waits[32]; /* oldest first */
    struct display displays[MAX_DISPLAYS];
};

static void remove_wait(struct frames *state, unsigned index)
{
    state->wait_count--;
    memmove(&state->waits[index], &state->waits[index + 1],
            (state->wait_count - index) * sizeof(state->waits[0]));
}

static bool ends_wait(struct frames *state, const struct vblank *delivered)
{
    for (unsigned i = 0; i < state->wait_count; i++) {
        const struct vblank *wait = &state->waits[i];

        if (wait->file == delivered->file && wait->crtc == delivered->crtc &&
            (int32_t)(delivered->sequence - wait->sequence) >= 0) {
            remove_wait(state, i);
            return true;
        }
    }
    return false;
}

static void add_frame(struct frames *state, const struct vblank *vblank, int64_t time_ns)
{
    struct display *display = &state->displays[vblank->crtc];

    if (!display->name[0])
        (void)text_format(display->name, sizeof(display->name), "%u", vblank->crtc);
    if (display_add_frame(display, time_ns, vblank->sequence) && state->timeline &&
        state->timeline->frame)
        state->timeline->frame(state->timeline->context, display->name, time_ns);
}

static void on_record(void *context, const struct trace_record *record)
{
    struct frames *state = context;
    ptrdiff_t kind = record->event - state->events;
    struct vblank vblank = {
        .file = trace_number(record->data, state->file[kind]),
        .crtc = (uint32_t)trace_number(record->data, state->crtc[kind]),
        .sequence = (uint32_t)trace_number(record->data, state->sequence[kind]),
    };

    if (kind == WAIT_QUEUED) {
        if (state->wait_count == COUNT_OF(state->waits))
            remove_wait(state, 0);
        state->waits[state->wait_count++] = vblank;
    } else if (!ends_wait(state, &vblank) && vblank.crtc < MAX_DISPLAYS) {
        add_frame(state, &vblank, record->time_ns);
    }
}

/* The card of a connector such as "card1-HDMI-A-1" as a bit, or 0 for any other name. */
static uint64_t card_bit(const char *name)
{
    const char *cursor = text_after(name, "card");
    uint64_t card;

    return cursor && text_take_u64(&cursor, &card) && *cursor == '-' ? UINT64_C(1) << card % 64 : 0;
}

static bool is_enabled(struct kernel *kernel, const char *connector)
{
    char text[16];

    return kernel_read_line(kernel, text, sizeof(text), "/sys/class/drm/%s/enabled", connector) >
               0 &&
           strcmp(text, "enabled") == 0;
}

/* The events give a CRTC's number and not its device, so only one device may drive displays. */
static int check_cards(struct frames *state, struct kernel *kernel, struct report *report)
{
    char names[2048];
    ssize_t length = kernel_list(kernel, names, sizeof(names), "/sys/class/drm");
    uint64_t cards = 0, lit = 0;

    state->cards_checked_ns = kernel_now(kernel);
    FOR_EACH_NAME (name, names, length)
        cards |= card_bit(name);
    if (!cards)
        return report_errno(report, length < 0 ? (int)length : -ENOENT,
                            "a display in /sys/class/drm");
    if (__builtin_popcountll(cards) == 1)
        return 0;
    FOR_EACH_NAME (name, names, length)
        if (card_bit(name) && is_enabled(kernel, name))
            lit |= card_bit(name);
    if (__builtin_popcountll(lit) <= 1)
        return 0;
    report_problem(report, PROBLEM_AMBIGUOUS, "two devices drive displays");
    return -ENOTSUP;
}

static int find_event(struct frames *state, struct kernel *kernel, unsigned kind, const char *name)
{
    const struct trace_format *format = &state->events[kind].format;
    int error = trace_event_find(kernel, name, &state->events[kind]);

    if (error < 0)
        return error;
    /* Older kernels tell waiting programs apart by their pid. */
    state->file[kind] = trace_format_field(format, "file");
    if (!state->file[kind])
        state->file[kind] = trace_format_field(format, "pid");
    state->crtc[kind] = trace_format_field(format, "crtc");
    state->sequence[kind] = trace_format_field(format, "seq");
    return state->crtc[kind] && state->sequence[kind] ? 0 : -EBADMSG;
}

static int open_frames(void *opaque, const struct environment *env, struct report *report)
{
    static const char *const names[EVENT_COUNT] = {"drm/drm_vblank_event_delivered",
                                                   "drm/drm_vblank_event_queued"};
    struct frames *state = opaque;
    int error = check_cards(state, env->kernel, report);

    if (error < 0)
        return error;
    for (unsigned kind = 0; kind < EVENT_COUNT; kind++)
        if ((error = find_event(state, env->kernel, kind, names[kind])) < 0)
            return trace_report_missing(report, error, names[kind]);
    state->timeline = env->timeline;
    return trace_open(env->kernel, report, "frames", state->events, EVENT_COUNT, RING_SIZE,
                      &state->trace);
}

static int sample_frames(void *opaque, const struct environment *env, struct report *report)
{
    struct frames *state = opaque;
    struct trace_span span;
    int error = 0;

    if (kernel_now(env->kernel) - state->cards_checked_ns >= CARD_CHECK_PERIOD)
        error = check_cards(state, env->kernel, report);
    if (error < 0 || (error = trace_drain(state->trace, report, on_record, state, &span)) < 0)
        return error;
    for (unsigned i = 0; i < MAX_DISPLAYS; i++) {
        if (state->displays[i].name[0])
            display_report(&state->displays[i], report);
        if (span.complete_ns < span.to_ns)
            state->displays[i].last_ns = 0;
    }
    if (span.complete_ns < span.to_ns)
        state->wait_count = 0;
    return 0;
}

static void close_frames(void *opaque, const struct environment *env)
{
    struct frames *state = opaque;

    (void)env;
    trace_close(&state->trace);
}

const struct collector frames_collector = {
    .id = COLLECTOR_FRAMES,
    .state_size = sizeof(struct frames),
    .open = open_frames,
    .sample = sample_frames,
    .close = close_frames,
};
