/* The texts in the debugfs folder of Arm's Utgard driver. */
#pragma once

#include "collectors/kernel/kernel.h"

#define UTGARD_DEBUGFS "/sys/kernel/debug/mali"
#define UTGARD_MAX_SESSIONS 256

/* One open of /dev/mali. Its name is left out: the driver prints it through a stale pointer. */
struct utgard_session {
    int pid;
    uint32_t own_bytes;
    uint64_t imported_bytes; /* frame buffers, UMP and dma-bufs, which the total leaves out */
};

struct utgard_memory {
    uint32_t total_bytes;
    unsigned count;
    bool overflowed;
    struct utgard_session sessions[UTGARD_MAX_SESSIONS];
};

/* gpu_memory. -EBADMSG if it is cut or has no total. */
int utgard_parse_memory(const char *text, struct utgard_memory *memory);
/* Blanks the names, which can be whatever lies in freed kernel memory. */
scrubber utgard_scrub_memory;

struct utgard_state {
    bool vertex_working, fragment_working;
};

/* state_dump. -EBADMSG unless it tells the state of both engines. */
int utgard_parse_state(const char *text, struct utgard_state *state);
/* Zeroes the kernel addresses. */
scrubber utgard_scrub_state;
