/*
 * When to hold counters that keep the GPU powered, so that it sleeps as it would without us: take
 * them once it stays awake unaided, and give them up whenever that may no longer be so.
 */
#pragma once

#include <stdbool.h>

/* Work done by the GPU: an amount, or a rate. */
struct hold_work {
    double cycles, jobs;
};

/* Zero it to start, and again when the counters are lost for any other reason. */
struct hold {
    double span_seconds; /* how much has been seen since the last verdict */
    double span_asleep;
    struct hold_work span_work;

    double held_seconds;
    bool slumped; /* why they were last given up */
    bool has_usual;
    struct hold_work usual; /* a rate that kept the GPU awake */
};

/* While not holding: of the last `seconds`, the GPU slept `asleep`. True to take the counters. */
bool hold_should_take(struct hold *hold, double seconds, double asleep);

/* The same where nothing tells whether the GPU sleeps, so that only counting shows its work. */
bool hold_should_take_unseen(struct hold *hold, double seconds);

/* While holding: the GPU did `work` in the last `seconds`. True to give the counters up. */
bool hold_should_release(struct hold *hold, double seconds, struct hold_work work);

/* While not holding: true if they were given up only as a check, which should be kept short. */
bool hold_is_rechecking(const struct hold *hold);
