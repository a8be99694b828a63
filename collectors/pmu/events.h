/* Which CPU events are counted: the default ones, or those that pmu.events chooses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "collectors/metrics.h"

#define MAX_CHOSEN_EVENTS 12
#define MAX_EVENTS (1 + MAX_CHOSEN_EVENTS)
#define EVENT_NAME_SIZE 48
#define EVENT_BIT(index) (1U << (index))
/* Cycles are always counted, since they show whether a PMU works. */
#define CYCLES_EVENT 0

/* An event with a metric of its own. */
struct standard_event {
    const char *arm_name;
    const char *generic_name; /* perf's, where that means the same on every processor */
    const char *cache;
    enum metric metric;
    bool never_zero; /* reading it makes some, so none means that the counter has stopped */
};

struct cpu_event {
    char name[EVENT_NAME_SIZE];            /* a name in lower case with underscores, or 0xNUMBER */
    const struct standard_event *standard; /* or NULL */
    bool chosen;
    bool raw;
    uint64_t number; /* if raw */
};

struct event_list {
    struct cpu_event events[MAX_EVENTS];
    unsigned count;
};

/* On -EINVAL, `fault` is the rest of a sentence that starts with the option's value. */
int events_parse(const char *option, struct event_list *list, char *fault, size_t size);

/* Compares without regard to case, or to the difference between '-', '_' and ' '. */
bool pmu_names_match(const char *a, const char *b);
