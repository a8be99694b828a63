#include "exporter/service/notify.h"

#if WITH_SYSTEMD

#include "common/clock.h"
#include "common/systemd.h"

void notify(const char *state)
{
    if (systemd_has_set("NOTIFY_SOCKET"))
        (void)sd_notify(0, state);
}

int64_t notify_watchdog_ns(void)
{
    uint64_t microseconds;

    if (systemd_has_set("WATCHDOG_USEC") && sd_watchdog_enabled(0, &microseconds) > 0)
        return (int64_t)microseconds * MICROSECOND;
    return 0;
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
