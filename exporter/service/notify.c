#include "exporter/service/notify.h"

#if WITH_SYSTEMD

#include <systemd/sd-daemon.h>

#include "common/clock.h"

void notify(const char *state)
{
    (void)sd_notify(0, state);
}

int64_t notify_watchdog_ns(void)
{
    uint64_t microseconds;

    return sd_watchdog_enabled(0, &microseconds) > 0 ? (int64_t)microseconds * MICROSECOND : 0;
}

#else

void notify(const char *state)
{
    (void)state;
}

int64_t notify_watchdog_ns(void)
{
    return 0;
}

#endif
