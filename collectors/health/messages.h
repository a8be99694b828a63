/* What the GPU drivers write to the kernel's log when something goes wrong. */
#pragma once

#include "collectors/gpu/gpu.h"

enum incident {
    INCIDENT_RESET = 1 << 0,
    /* The driver asks for a reset. It can do so many times before one happens. */
    INCIDENT_RESET_ASKED = 1 << 1,
    INCIDENT_TIMEOUT = 1 << 2,
    INCIDENT_JOB_FAULT = 1 << 3,
    INCIDENT_PAGE_FAULT = 1 << 4,
    INCIDENT_DEVICE_FAULT = 1 << 5,
};

struct log_filter {
    enum gpu_driver driver;
    const char *device;
    bool alone; /* so messages that name only the driver are about this device */
};

struct log_entry {
    unsigned incidents;
    uint64_t time_us;
};

/* The incidents that can be counted. */
unsigned messages_incidents(const struct log_filter *filter);
/* Takes a record of /dev/kmsg. No incidents unless the kernel wrote it about this device. */
struct log_entry messages_parse(const struct log_filter *filter, const void *record, size_t size);
/* With the filter as its context: blanks other records whole, and the addresses in ours. */
scrubber messages_scrub;
