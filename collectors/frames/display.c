#include "collectors/frames/display.h"

#include <string.h>

#include "common/clock.h"
#include "common/text.h"

/* After a longer pause the screen was idle, as it is for a clock or a blinking cursor. */
#define LONGEST_FRAME (250 * MILLISECOND)

/* In refresh periods. Intervals gather at whole periods, so the bounds lie between them. */
static const double bucket_periods[FRAME_BUCKETS] = {1.5, 2.5, 3.5, 4.5, 6.5};

static void observe(struct display *display, int64_t interval_ns)
{
    double periods = to_seconds(interval_ns) * display->rate.hertz;

    for (unsigned i = 0; i < FRAME_BUCKETS; i++)
        display->buckets[i] += periods <= bucket_periods[i];
    display->intervals++;
    display->interval_sum_ns += interval_ns;
}

static void add_interval(struct display *display, int64_t interval_ns, uint32_t refreshes)
{
    refresh_rate_add(&display->rate, interval_ns, refreshes);
    if (display->early_count < COUNT_OF(display->early_ns))
        display->early_ns[display->early_count++] = (int32_t)interval_ns;
    while (display->rate.hertz && display->early_count > 0)
        observe(display, display->early_ns[--display->early_count]);
}

bool display_add_frame(struct display *display, int64_t time_ns, uint32_t sequence)
{
    int64_t interval_ns = time_ns - display->last_ns;
    bool follows = display->last_ns && interval_ns <= LONGEST_FRAME;

    /* Without a refresh counter, the sequence is always 0. */
    if (follows && sequence && sequence == display->last_sequence)
        return false;
    if (follows)
        add_interval(display, interval_ns, sequence - display->last_sequence);
    display->frames++;
    display->last_ns = time_ns;
    display->last_sequence = sequence;
    return true;
}

static void report_histogram(struct display *display, struct report *report)
{
    const enum metric metric = METRIC_FRAME_INTERVAL;

    for (unsigned i = 0; i < FRAME_BUCKETS; i++) {
        char *bound = display->bounds[i];

        if (display->bounds_hertz != display->rate.hertz)
            (void)text_format(bound, sizeof(*display->bounds), "%.3g",
                              bucket_periods[i] / display->rate.hertz);
        report_increase(report, metric, LABELS(display->name, bound), display->buckets[i]);
    }
    display->bounds_hertz = display->rate.hertz;
    report_increase(report, metric, LABELS(display->name, "+Inf"), display->intervals);
    report_increase(report, metric, LABELS(display->name, HISTOGRAM_COUNT), display->intervals);
    report_increase(report, metric, LABELS(display->name, HISTOGRAM_SUM),
                    to_seconds(display->interval_sum_ns));
}

void display_report(struct display *display, struct report *report)
{
    report_increase(report, METRIC_FRAMES, LABELS(display->name), display->frames);
    if (display->rate.hertz)
        report_histogram(display, report);
    display->frames = display->intervals = 0;
    display->interval_sum_ns = 0;
    memset(display->buckets, 0, sizeof(display->buckets));
}
