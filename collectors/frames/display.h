/* One display's frames, and the histogram of the time between them. */
#pragma once

#include "collectors/frames/refresh.h"
#include "collectors/report.h"

#define FRAME_BUCKETS 5

struct display {
    char name[4]; /* empty until its first frame */
    struct refresh_rate rate;
    int64_t last_ns; /* 0 if the previous frame is not known */
    uint32_t last_sequence;
    char bounds[FRAME_BUCKETS][16]; /* as labels, for the rate below */
    double bounds_hertz;

    /* Since the last report. */
    unsigned frames, intervals, buckets[FRAME_BUCKETS];
    int64_t interval_sum_ns;

    /* Intervals that wait for the rate, which decides the buckets. */
    unsigned early_count;
    int32_t early_ns[128];
};

/* False if this refresh already had its frame. */
bool display_add_frame(struct display *display, int64_t time_ns, uint32_t sequence);
void display_report(struct display *display, struct report *report);
