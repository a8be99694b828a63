/*
 * The DRM GPU scheduler's events, for panfrost and lima. Not for panthor: it hands every queue's
 * jobs to the firmware at once, and they wait there for a slot or for each other.
 */
#pragma once

#include "collectors/jobs/tracker.h"

struct scheduler_events;

/* -ENOENT if this kernel's events cannot serve this GPU. Reports why it fails. */
int scheduler_events_open(const struct environment *env, struct report *report,
                          struct scheduler_events **events);
int scheduler_events_sample(struct scheduler_events *events, struct report *report);
/* Accepts NULL. */
void scheduler_events_close(struct scheduler_events *events);
