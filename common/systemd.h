/* libsystemd, which is loaded only when systemd has something to tell us or ask of us. */
#pragma once

#if WITH_SYSTEMD

#include <stdbool.h>
#include <stdlib.h>
#include <systemd/sd-daemon.h>

#include "common/late.h"

#define SYSTEMD "libsystemd.so.0"
#define sd_is_socket LATE(SYSTEMD, sd_is_socket)
#define sd_listen_fds LATE(SYSTEMD, sd_listen_fds)
#define sd_notify LATE(SYSTEMD, sd_notify)
#define sd_watchdog_enabled LATE(SYSTEMD, sd_watchdog_enabled)

static inline bool systemd_has_set(const char *variable)
{
    return getenv(variable) && late_load(SYSTEMD) == 0;
}

#endif
