/*
 * Some series appear only after a few samples, and a recording's columns cannot change. So it
 * samples for a moment first, before the user's program starts.
 */
#pragma once

#include "exporter/commands/recording.h"

/*
 * Holding the counters and searching /proc have their price, so those collectors are started only
 * if the first sample shows that nothing else gives busy time or the clock.
 */
int warm_up_add_stand_ins(struct recording *recording, const struct settings *asked);
bool warm_up_is_over(const struct recording *recording);
/* Fails, and logs why, if something that was asked for cannot be had. */
int warm_up_check(const struct recording *recording);

/* Logs the problems that may keep a metric away, with their cures. False if there are none. */
bool explain_missing(const struct readings *readings, enum metric missing);
