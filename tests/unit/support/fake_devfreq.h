/* A GPU with runtime PM and two clocks, whose files are printed as the kernel prints them. */
#pragma once

#include "tests/unit/support/rig.h"

#define FAKE_DEVFREQ RIG_GPU_PATH "/devfreq/ff9a0000.gpu"
#define SLOW_HERTZ 200000000
#define FAST_HERTZ 1000000000

#define GPU0 LABELS("0")
#define AT_SLOW LABELS("0", "200000000")
#define AT_FAST LABELS("0", "1000000000")

struct fake_devfreq {
    struct rig *rig;
    bool old_kernel;   /* 32-bit times, and the narrow table */
    bool counts_sleep; /* as under a governor that does not poll */
    bool suspended;
    uint64_t active_ms, slow_ms, fast_ms, transitions;
    /* How often the file whose path ends like this was read. */
    const char *watched;
    unsigned reads;
};

/* cmocka's setup and teardown. The GPU is panfrost's and powered, and the rig is not started. */
int fake_devfreq_setup(void **state);
int fake_devfreq_teardown(void **state);

void fake_devfreq_write(struct fake_devfreq *fake);
/* Runs one sampling interval, with the GPU powered for these times and then as `suspended` says. */
void fake_devfreq_run(struct fake_devfreq *fake, uint64_t slow_ms, uint64_t fast_ms);

/* A GPU of Arm's own driver, in place of a DRM one. */
void add_kbase_device(struct rig *rig, const char *path);
