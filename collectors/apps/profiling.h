/* The switch without which panfrost and panthor do not time their clients' jobs. */
#pragma once

#include "collectors/switches.h"

struct profiling {
    char path[KERNEL_PATH_SIZE]; /* empty if the driver has none */
    const char *wanted;
    int64_t time_bit;
    bool keys_freeze; /* while it is off, fdinfo keeps its time keys and they stand still */
    bool on;
    int error; /* why it is not on */
    int64_t check_ns;
    struct kernel_switch *held;
};

/* Finds the switch and sets it. */
void profiling_open(struct profiling *profiling, const struct environment *env);
/*
 * Call it after each reading of the clients, with how many of them showed time and how many did
 * not. Sets the switch again if it is off. Returns whether it was on up to that reading.
 */
bool profiling_check(struct profiling *profiling, const struct environment *env,
                     struct report *report, unsigned timed, unsigned untimed);
void profiling_close(struct profiling *profiling);
