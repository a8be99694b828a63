/* The time that a devfreq device spends at each clock, from trans_stat. */
#pragma once

#include "collectors/devfreq/clock.h"
#include "collectors/devfreq/parse.h"
#include "collectors/devfreq/runtime_pm.h"

struct residency {
    struct attribute file;
    bool has_baseline;
    struct trans_stat totals;
    int64_t read_ns;
    char labels[TRANS_STAT_MAX_ROWS][24]; /* each row's clock */

    bool asleep;
    /* Since the last reading. */
    bool slept;
    int64_t powered_ns;

    /* What this sample adds. */
    double seconds[TRANS_STAT_MAX_ROWS];
    uint32_t transitions;
};

void residency_open(struct residency *residency, struct kernel *kernel, const char *folder);
void residency_close(struct residency *residency);

/* Tells it of each stretch, so that it can leave out time in which the device was off. */
void residency_note_power(struct residency *residency, const struct power_span *power);

/*
 * Sets what this sample adds, or reports a problem and returns false. `unchanged` spares a reading
 * when the device has slept at one clock. The clock's table is made complete from the rows.
 */
bool residency_update(struct residency *residency, struct device_clock *clock, bool unchanged,
                      struct report *report);

/* Over what this sample adds; 0 if that is no time. */
double residency_mean_hertz(const struct residency *residency);
