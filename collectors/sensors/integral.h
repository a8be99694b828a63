/* Turns readings of a level into increases of a total: watts into joules, on or off into time. */
#pragma once

#include "collectors/collector.h"

struct integral {
    bool has_level;
    double level;
    int64_t read_ns;
};

/*
 * The level times the seconds since the previous reading, by the trapezoid rule. It is 0 for the
 * first reading and after a gap, in which the level is not known.
 */
static inline double integrate(struct integral *integral, double level, int64_t now_ns,
                               const struct environment *env, int64_t min_period_ns)
{
    int64_t period_ns = GREATER(env->settings->sampling_interval, min_period_ns);
    int64_t elapsed_ns = now_ns - integral->read_ns;
    bool continuous = integral->has_level && elapsed_ns <= 2 * period_ns + SECOND / 2;
    double area = continuous ? (integral->level + level) / 2 * to_seconds(elapsed_ns) : 0;

    *integral = (struct integral){true, level, now_ns};
    return area;
}
