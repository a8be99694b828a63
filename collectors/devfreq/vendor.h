/* The clock and load files that vendor kernels have beside devfreq, or in place of it. */
#pragma once

#include "collectors/devfreq/clock.h"
#include "collectors/devfreq/runtime_pm.h"

/* Sets the folder that holds them. NULL if this GPU has none. */
const struct clock_files *find_vendor_clock(const struct environment *env, const char **folder);

struct load_row;

struct vendor_load {
    const struct load_row *row; /* NULL if this GPU has no such file */
    struct attribute file, gate;
    int64_t next_read_ns;
    int64_t sampled_ns;
    bool primed;  /* the file's next value is from our time */
    bool trusted; /* it has shown that the driver updates it */
    bool known;
    double share;
};

/* The devfreq folder is borrowed, and empty if there is none. */
void vendor_load_open(struct vendor_load *load, const struct environment *env,
                      const char *devfreq_folder);
void vendor_load_close(struct vendor_load *load);
/* Reports the busy time since the previous sample. */
void vendor_load_sample(struct vendor_load *load, const struct power_span *power,
                        bool governor_polls, int64_t now_ns, struct report *report);
