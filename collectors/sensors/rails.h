/* The board's power sensors, and which of them measures the GPU. */
#pragma once

#include "collectors/collector.h"

#define MAX_RAILS 32

struct rail {
    char entry[32]; /* "hwmon3", or an I2C address such as "3-0044" under Hardkernel's driver */
    char name[64];
    char folder[96];
    bool hardkernel; /* its files are sensor_W and enable, in place of hwmon's power1_input */
    bool is_gpu;
};

/* False if the entry is no power sensor. Nothing is measured, so it does not wait for a bus. */
bool describe_rail(const struct environment *env, const char *entry, struct rail *rail);
/* How many there are, or a negative errno. Their names differ. */
int find_rails(const struct environment *env, struct rail rails[MAX_RAILS]);

/* Hardkernel's "1.234567", in watts. */
int parse_microwatts(const char *text, int64_t *microwatts);
