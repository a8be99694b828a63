/*
 * Kernel switches that we set and put back. The old value is written to the runtime directory
 * first, so that the last user restores it: the service or a command, even after a crash.
 */
#pragma once

#include "collectors/collector.h"

#define SWITCHES_GUARD_FILE "switches.lock"

struct kernel_switch;

/*
 * Sets the file to `wanted` if it holds `off`, and joins in if another mali-exporter has set it.
 * -EBUSY if someone else has, and then it is left alone. A replay and doctor write nothing.
 */
int switch_acquire(const struct environment *env, const char *path, const char *off,
                   const char *wanted, struct kernel_switch **held);
/* Changes the value of a switch that we hold. */
int switch_set(struct kernel_switch *held, const char *wanted);
/* The last user puts the old value back, unless someone else has changed it. Accepts NULL. */
void switch_release(struct kernel_switch **held);

/* Puts back what a dead process left set. At exit, `ours_too` covers stuck collectors. */
void switches_restore(const struct settings *settings, bool ours_too);
