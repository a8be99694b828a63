/* The texts of devfreq's files. Each parser returns -EBADMSG for one that is empty or garbled. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct clock_list {
    unsigned count; /* 0 if the device has no table */
    uint64_t top;   /* in the file's unit */
};

/* available_frequencies, in either order. */
int parse_clock_list(const char *text, struct clock_list *list);

#define TRANS_STAT_MAX_ROWS 32

struct trans_stat {
    unsigned count; /* 0 if the device keeps no statistics */
    struct {
        uint64_t hertz, milliseconds;
    } rows[TRANS_STAT_MAX_ROWS];
    bool has_transitions;
    uint32_t transitions;
};

int parse_trans_stat(const char *text, struct trans_stat *stat);

/* A bare percentage, or Rockchip's "37@200000000Hz". */
int parse_load(const char *text, unsigned *percent);
