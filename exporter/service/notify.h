/* Telling systemd how we are. Without libsystemd these do nothing. */
#pragma once

#include <stdint.h>

void notify(const char *state);
/* How often systemd wants to hear from us; 0 if it does not. */
int64_t notify_watchdog_ns(void);
