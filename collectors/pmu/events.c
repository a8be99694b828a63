#include "collectors/pmu/events.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "collectors/pmu/arm_events.h"
#include "common/text.h"

#define HEX_DIGITS "0123456789abcdef"
/* Further than this from every known name, it may be one that only the board knows. */
#define MISSPELLING_EDITS 2

/* Cycles and four events fit every Cortex-A core at once, so none has to take turns. */
static const struct standard_event standard_events[] = {
    {"cpu_cycles", "cycles", NULL, METRIC_CPU_CYCLES, true},
    {"inst_retired", "instructions", NULL, METRIC_CPU_INSTRUCTIONS, true},
    {"l1d_cache_refill", NULL, "l1d", METRIC_CPU_CACHE_MISSES, false},
    {"l2d_cache_refill", NULL, "l2", METRIC_CPU_CACHE_MISSES, false},
    {"br_mis_pred", "branch_misses", NULL, METRIC_CPU_BRANCH_MISSES, false},
};

static char fold(char letter)
{
    return (char)(letter == '-' || letter == ' ' ? '_' : tolower((unsigned char)letter));
}

bool pmu_names_match(const char *a, const char *b)
{
    for (; fold(*a) == fold(*b); a++, b++)
        if (!*a)
            return true;
    return false;
}

static const struct standard_event *find_standard(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(standard_events); i++) {
        const struct standard_event *event = &standard_events[i];

        if (strcmp(name, event->arm_name) == 0 ||
            (event->generic_name && strcmp(name, event->generic_name) == 0))
            return event;
    }
    return NULL;
}

struct nearest {
    const char *name;
    unsigned edits;
};

static void consider(struct nearest *nearest, const char *name, const char *known)
{
    unsigned edits = known ? text_distance(name, known) : nearest->edits;

    if (edits < nearest->edits)
        *nearest = (struct nearest){known, edits};
}

/* The known name of which this is a misspelling, or NULL. */
static const char *find_correction(const char *name)
{
    struct nearest nearest = {NULL, MISSPELLING_EDITS + 1};

    for (size_t i = 0; i < COUNT_OF(standard_events); i++)
        consider(&nearest, name, standard_events[i].generic_name);
    for (const char *const *known = arm_event_names; *known; known++)
        consider(&nearest, name, *known);
    return nearest.edits > 0 ? nearest.name : NULL;
}

/* 0x23, perf's r23, or decimal. */
static bool parse_number(struct cpu_event *event)
{
    const char *hex = text_after(event->name, *event->name == 'r' ? "r" : "0x");
    const char *digits = hex ? hex : event->name;

    if (!*digits || digits[strspn(digits, hex ? HEX_DIGITS : "0123456789")] || strlen(digits) > 16)
        return false;
    event->raw = true;
    event->number = strtoull(digits, NULL, hex ? 16 : 10);
    text_format(event->name, sizeof(event->name), "0x%02" PRIx64, event->number);
    return true;
}

static int parse_event(const char *word, size_t length, struct cpu_event *event, char *fault,
                       size_t size)
{
    char *name = event->name;

    *event = (struct cpu_event){.chosen = true};
    for (size_t i = 0; i < length && i < sizeof(event->name) - 1; i++)
        name[i] = (char)(word[i] == ' ' ? ' ' : fold(word[i]));
    if (length < sizeof(event->name) && parse_number(event))
        return 0;
    if (!islower((unsigned char)*name) ||
        strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_") != length) {
        text_format(fault, size,
                    "has \"%.*s\", which is neither an event's name nor a number such as 0x23",
                    (int)strlen(name), word);
        return -EINVAL;
    }
    const char *correction = find_correction(name);
    if (correction) {
        text_format(fault, size, "has the unknown event %s; did you mean %s?", name, correction);
        return -EINVAL;
    }
    event->standard = find_standard(name);
    return 0;
}

/* An event that is named twice is counted once. False if there is no room. */
static bool add_event(struct event_list *list, const struct cpu_event *event)
{
    for (unsigned i = 0; i < list->count; i++) {
        struct cpu_event *listed = &list->events[i];

        if (event->standard ? listed->standard == event->standard
                            : strcmp(listed->name, event->name) == 0) {
            if (!listed->chosen)
                *listed = *event;
            return true;
        }
    }
    if (list->count == MAX_EVENTS)
        return false;
    list->events[list->count++] = *event;
    return true;
}

int events_parse(const char *option, struct event_list *list, char *fault, size_t size)
{
    list->count = *option ? 1 : COUNT_OF(standard_events);
    for (unsigned i = 0; i < list->count; i++) {
        list->events[i] = (struct cpu_event){.standard = &standard_events[i]};
        text_copy(list->events[i].name, EVENT_NAME_SIZE, standard_events[i].arm_name);
    }
    while (*(option += strspn(option, ","))) {
        size_t length = strcspn(option, ",");
        struct cpu_event event;

        if (parse_event(option, length, &event, fault, size) < 0)
            return -EINVAL;
        if (!add_event(list, &event)) {
            text_format(fault, size, "has more than %d events", MAX_CHOSEN_EVENTS);
            return -EINVAL;
        }
        option += length;
    }
    return 0;
}
