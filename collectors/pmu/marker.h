/*
 * A file that is on disk while counting might crash the board. Whoever finds it with no living
 * owner stays off, so that a crash does not become a boot loop.
 */
#pragma once

#include <stdbool.h>

#define MARKER_NAME "pmu-crash-marker"

struct crash_marker {
    bool held;
    int directory_fd, fd;
};

bool marker_was_abandoned(const char *directory);
/* Returns once it is on disk. -EEXIST if it was abandoned; -EMEDIUMTYPE if that is only memory. */
int marker_place(struct crash_marker *marker, const char *directory);
/* The last of its owners removes it. Accepts one that is not held. */
void marker_release(struct crash_marker *marker);
