/* From one CPU's counts to metrics. */
#pragma once

#include "collectors/pmu/cpu_counters.h"

/*
 * `proven` has the EVENT_BITs of what this CPU has ever counted. An event that a core lacks opens
 * all the same and counts 0, so it has no series until then. Returns the events that have none.
 */
unsigned cpu_report_interval(struct report *report, const struct event_list *events, int cpu,
                             const struct cpu_interval *interval, unsigned *proven);

/* Names the events that some CPU does not count. */
void cpu_report_missing(struct report *report, const struct event_list *events, unsigned missing);
