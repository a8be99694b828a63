/* All times and durations are int64_t nanoseconds. */
#pragma once

#include <poll.h>
#include <stdint.h>
#include <time.h>

#include "common/base.h"

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)

/* The real clocks. Collectors ask kernel_now() instead, so that they can be replayed. */
static inline int64_t clock_ns(clockid_t clock)
{
    struct timespec now = {0, 0};

    (void)clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

static inline struct timespec to_timespec(int64_t ns)
{
    return (struct timespec){.tv_sec = (time_t)(ns / SECOND), .tv_nsec = (long)(ns % SECOND)};
}

static inline double to_seconds(int64_t ns)
{
    return (double)ns / (double)SECOND;
}

/* With no sample for this long, sampling has stopped and is not merely late. */
static inline int64_t longest_silence(int64_t interval_ns)
{
    return 2 * interval_ns + 3 * SECOND;
}

/* poll() with a CLOCK_MONOTONIC deadline. A far one is cut to a day, to fit any time_t. */
static inline int poll_until(struct pollfd *watched, nfds_t count, int64_t deadline_ns)
{
    int64_t left_ns = deadline_ns - clock_ns(CLOCK_MONOTONIC);
    struct timespec left = to_timespec(GREATER(LESSER(left_ns, 86400 * SECOND), 0));

    return ppoll(watched, count, &left, NULL);
}
