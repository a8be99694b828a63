/* How the kernel describes a PMU and its events in sysfs. */
#pragma once

#include "collectors/kernel/kernel.h"

#define PMU_DIRECTORY "/sys/bus/event_source/devices"

/* What perf_event_open needs to select an event. */
struct event_code {
    uint32_t type;
    uint64_t config[3];
};

/* Puts a value where a format such as "config:0-7,32-35" says. -EBADMSG if it does not fit. */
int perf_format_place(const char *format, uint64_t value, struct event_code *code);

/* The PMU's number, which is given out at boot. */
int perf_sysfs_type(struct kernel *kernel, const char *pmu, uint32_t *type);
/* Fills in the config from events/NAME, such as "event=0x2e,umask=0x41", and format/. */
int perf_sysfs_event(struct kernel *kernel, const char *pmu, const char *event,
                     struct event_code *code);
