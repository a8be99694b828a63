/* Busy time from devfreq_monitor: what panfrost, panthor and lima tell their clock's governor. */
#pragma once

#include "collectors/collector.h"

struct load_events;

/* Reports why it fails. */
int load_events_open(const struct environment *env, struct report *report,
                     struct load_events **events);
int load_events_sample(struct load_events *events, struct report *report);
/* Accepts NULL. */
void load_events_close(struct load_events *events);
