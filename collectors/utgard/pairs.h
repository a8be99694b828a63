/*
 * Each unit has two counters, so pairs of events take turns. Between its turns a pair is taken to
 * go on at the rate of its last one, so that all totals cover the same time.
 */
#pragma once

#include "collectors/collector.h"

#define MOST_PAIRS 4

enum utgard_unit {
    UNIT_L2,
    UNIT_GP,
    UNIT_PP,
    UNIT_COUNT
};

/* Work is measured in seconds: of the clock for the L2, and of a core's jobs for the others. */
struct pair_estimate {
    double turn_counts[2], turn_seconds; /* of the latest turn */
    double owed_seconds;                 /* work from before the first turn */
    double increase[2], counted_seconds; /* not reported yet */
    int64_t counted_ns, missed_ns;       /* when it last counted, and the first work after that */
    bool resting; /* its turn goes on and on, because there is nothing to count */
};

struct unit_estimate {
    enum utgard_unit unit;
    double work_seconds; /* not reported yet */
    int64_t worked_ns;   /* 0 until the GPU has done something */
    const struct pair_estimate *latest;
    struct pair_estimate pairs[MOST_PAIRS];
};

/* The two events to select in a turn. Turns are numbered without end. */
const uint32_t *pair_for_turn(enum utgard_unit unit, unsigned turn);
/* Work that ended at this time, and what was counted in it. `selected` is NULL if nothing was. */
void estimate_add(struct unit_estimate *estimate, int64_t time_ns, double seconds,
                  const uint32_t selected[2], const double counts[2]);
/* Drops what is not reported yet. */
void estimate_clear(struct unit_estimate *estimate);
/* Reports and clears. A pair that counted none of the window's work is left out. */
void estimate_report(struct unit_estimate *estimate, const struct environment *env,
                     struct report *report);
