/* A driver's counter interface. A back end only fetches blocks; the rest is written once. */
#pragma once

#include "collectors/collector.h"
#include "collectors/hwcnt/decoder.h"

/* A 32-bit counter that steps four times a cycle fills in about a second at 1 GHz. */
#define HWCNT_NARROW_PERIOD (500 * MILLISECOND)
/* Whether older GPUs stop at the top or wrap is not documented. At 1 GHz, cycles last this long. */
#define HWCNT_LONGEST_NARROW_SAMPLE (4 * SECOND)

/* Zeroed before open, which fills it in. */
struct hwcnt_session {
    void *state; /* the back end's own */
    struct hwcnt_shape shape;
    bool keeps_powered;    /* the GPU cannot sleep while this session is open */
    int64_t max_period_ns; /* the next read must come within this time; 0 if any will do */
    int64_t counted_ns;    /* kernel_now() when counting began, and then of the latest read */
};

/*
 * Errors are negative errnos. The back end reports the problem, the session is closed, and the
 * scheduler starts the collector again after a pause.
 */
struct hwcnt_backend {
    unsigned drivers;       /* a set of enum gpu_driver */
    bool exclusive;         /* one session at a time, so the service lends it to commands */
    bool warns_after_reset; /* closing a session that a GPU reset broke makes the kernel warn */

    /* Starts counting. */
    int (*open)(struct hwcnt_session *session, const struct environment *env,
                const struct gpu_model *model, struct report *report);
    /*
     * Adds what was counted since counted_ns to the cleared sums, and moves counted_ns on. Two
     * errors cost only that stretch, and need no report: -EOVERFLOW if counters may have overflowed
     * unseen, and -ENODATA if the driver counted nothing for us yet.
     */
    int (*read)(struct hwcnt_session *session, const struct environment *env,
                struct hwcnt_sums *sums, struct report *report);
    /* Also called if open failed. */
    void (*close)(struct hwcnt_session *session);
};

extern const struct hwcnt_backend panfrost_counters, kbase_counters;
