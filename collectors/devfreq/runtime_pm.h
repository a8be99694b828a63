/* Whether a device is powered, and for how long it was. Reading this never wakes the device. */
#pragma once

#include "collectors/kernel/kernel.h"
#include "common/clock.h"

enum power_state {
    POWER_UNKNOWN, /* runtime PM is disabled or has failed, and its times mean nothing */
    POWER_ON,      /* also on the way up or down */
    POWER_OFF,
};

/* The stretch between two readings. Powered time includes the delay after work: it is no load. */
struct power_span {
    enum power_state state; /* at its end */
    bool measured;          /* false for a baseline, and then the rest is zero */
    bool off_throughout;
    bool on_throughout; /* to within the kernel's accounting, which can be in ticks of 10 ms */
    int64_t from_ns, to_ns;
    int64_t powered_ns;
};

struct runtime_pm {
    struct source *status, *active_time;
    enum power_state state; /* at the last reading; unknown means that there is no baseline */
    uint32_t active_ms;
    int64_t read_ns;
};

/* Takes a zeroed struct and a device's sysfs path. -ENOENT on a kernel without runtime PM. */
int runtime_pm_open(struct runtime_pm *pm, struct kernel *kernel, const char *device_path);
void runtime_pm_close(struct runtime_pm *pm);

/* One system call, which leaves the baseline alone. Unknown on any failure, or if not open. */
enum power_state runtime_pm_state(struct runtime_pm *pm);
/* Two system calls. The span is always filled in: as unknown on failure, or if not open. */
int runtime_pm_read(struct runtime_pm *pm, struct power_span *span);

/*
 * Whether one of the kernel's time totals can have grown so much between two readings. If not, it
 * was reset. The margin is for ticks, and for a reader that was held up before it read the clock.
 */
static inline bool increase_fits(int64_t increase_ns, int64_t elapsed_ns)
{
    return increase_ns <= elapsed_ns + elapsed_ns / 64 + SECOND;
}
