/* What a capture leaves out, so that it can be attached to a public bug report. */
#pragma once

#include "collectors/kernel/backend.h"
#include "collectors/kernel/capture_numbering.h"

/* Starts zeroed. */
struct privacy {
    struct numbering pointers;
    struct numbering gpu_users; /* by pid, as text */
};

/* Whether this answer may be kept at all. It learns from the call which processes use a GPU. */
bool privacy_admits(struct privacy *privacy, const struct kernel_call *call, ssize_t result);
/* Takes pointers and private lines out of a copy of an answer. Returns the size that is left. */
size_t privacy_clean(struct privacy *privacy, const struct kernel_call *call, uint8_t *bytes,
                     size_t size);
/* Cuts the names in /proc down to the processes that are known to use a GPU. */
size_t privacy_thin_processes(const struct privacy *privacy, uint8_t *names, size_t size);
void privacy_release(struct privacy *privacy);
