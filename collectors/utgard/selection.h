/* The switches that choose what a unit counts. They are global, and the driver knows no owner. */
#pragma once

#include "collectors/switches.h"
#include "collectors/utgard/pairs.h"

/* A Mali-450 has up to three L2 caches. */
#define MOST_CACHES 3

struct selection {
    unsigned count; /* 0 unless it is held */
    struct kernel_switch *switches[2 * MOST_CACHES];
};

/* The path of a file such as "counter_src" 0 of an L2 cache, the GP or the PPs. */
void counter_path(char path[KERNEL_PATH_SIZE], enum utgard_unit unit, unsigned instance,
                  const char *file, unsigned counter);
/* Takes all of the unit's switches or none. -EBUSY if someone else has set any. */
int selection_acquire(struct selection *selection, const struct environment *env,
                      enum utgard_unit unit, unsigned instances, const uint32_t events[2]);
/* Lets go of them all if it fails. */
int selection_change(struct selection *selection, const uint32_t events[2]);
void selection_release(struct selection *selection);
