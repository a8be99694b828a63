/* A display's refresh rate, from the times and refresh numbers of its frames. */
#pragma once

#include <stdint.h>

struct refresh_rate {
    unsigned hertz; /* 0 until it is known */
    unsigned candidate;
    int64_t elapsed_ns;
    uint64_t refreshes;
};

/* Takes the time between two frames and the refreshes in it: 0 if the display counts none. */
void refresh_rate_add(struct refresh_rate *rate, int64_t interval_ns, uint32_t refreshes);
