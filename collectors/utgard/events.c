#include "collectors/utgard/events.h"

#include <errno.h>

#include "common/text.h"

/* mali_hw_counter looks like the place for counts, but the driver never stores its value. */
#define EVENT_NAME "mali/mali_timeline_event"
#define RING_SIZE ((size_t)64 * 1024)

/* An event's id is its type, its channel and a reason, in 8, 8 and 16 bits. */
enum {
    TYPE_START = 1,
    TYPE_STOP = 2,
    CHANNEL_GP = 1,
    CHANNEL_FIRST_PP = 5,
    CHANNEL_LAST_PP = 12,
};

#define STARTS_AND_STOPS                                                                           \
    "(event_id >= 0x1010000 && event_id < 0x10d0000) || "                                          \
    "(event_id >= 0x2010000 && event_id < 0x20d0000)"

int core_events_open(struct core_events *events, const struct environment *env,
                     struct report *report, const char *name)
{
    static const char *const words[] = {"d0", "d1", "d2"};
    int error = trace_event_find(env->kernel, EVENT_NAME, &events->event);

    if (error < 0)
        return trace_report_missing(report, error, EVENT_NAME);
    events->id = trace_format_field(&events->event.format, "event_id");
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        events->words[i] = trace_format_field(&events->event.format, words[i]);
        if (!events->id || !events->words[i])
            return trace_report_missing(report, -EBADMSG, EVENT_NAME);
    }
    (void)text_copy(events->event.filter, sizeof(events->event.filter), STARTS_AND_STOPS);
    return trace_open(env->kernel, report, name, &events->event, 1, RING_SIZE, &events->trace);
}

bool core_events_decode(const struct core_events *events, struct trace_data data,
                        struct core_event *event)
{
    uint32_t id = (uint32_t)trace_number(data, events->id), words[COUNT_OF(events->words)];
    unsigned type = id >> 24, channel = id >> 16 & 0xff;

    if ((type != TYPE_START && type != TYPE_STOP) ||
        (channel != CHANNEL_GP && (channel < CHANNEL_FIRST_PP || channel > CHANNEL_LAST_PP)))
        return false;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = (uint32_t)trace_number(data, events->words[i]);
    *event = (struct core_event){
        .core = channel == CHANNEL_GP ? 0 : 1 + channel - CHANNEL_FIRST_PP,
        .is_start = type == TYPE_START,
        .pid = words[0],
        .tid = words[1],
        .counts = {words[0], words[1]},
        .selected = {words[2] & 0xff, words[2] >> 8},
    };
    return true;
}
