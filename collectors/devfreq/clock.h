/* The clock that a device is set to, and the table of those that it can take. */
#pragma once

#include "collectors/devfreq/attribute.h"

/* No device runs slower. Some vendors' devfreq devices count in kHz or MB/s, and are left out. */
#define LEAST_HERTZ 1e7

struct clock_files {
    const char *clock;
    const char *cached_clock; /* if any, one that cannot touch a device that is powered off */
    const char *table;        /* optional */
    double hertz;             /* their unit */
};

extern const struct clock_files devfreq_clock_files;

struct device_clock {
    const struct clock_files *files;
    struct attribute clock, cached_clock, table;
    int64_t next_table_ns;
    /* The most that were ever listed: old kernels hide the clocks that cooling has ruled out. */
    unsigned states;
    double top_hertz;
};

/* The folder is borrowed. */
void device_clock_open(struct device_clock *clock, struct kernel *kernel, const char *folder,
                       const struct clock_files *files);
void device_clock_close(struct device_clock *clock);

/* Both give 0 if it is not known, and report a file that failed. */
double device_clock_read(struct device_clock *clock, bool may_be_off, struct report *report);
double device_clock_top(struct device_clock *clock, int64_t now_ns, struct report *report);

/* Whether the reason for a failure is that the whole folder has gone. */
bool device_clock_is_gone(const struct device_clock *clock);
