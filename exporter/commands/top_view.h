/* What top shows of one GPU: the figures for the time between two snapshots. NaN is absent. */
#pragma once

#include <stdio.h>

#include "collectors/report.h"
#include "exporter/commands/readings.h"

#define TOP_MAX_PROCESSES 128
#define TOP_UNITS 6

struct top_process {
    int pid;
    const char *app, *service;
    double gpu_share, cpu_share, memory_bytes;
};

struct top_share {
    const char *name;
    double value;
};

enum top_order {
    BY_GPU_TIME,
    BY_MEMORY
};

/* Its texts point into the newer readings. */
struct top_view {
    const char *gpu, *model, *driver, *device, *busy_source;
    bool replay;
    unsigned load_count;
    struct top_share loads[ENGINE_COUNT]; /* the whole GPU first, then its engines */
    struct top_share units[TOP_UNITS];
    double hertz, top_hertz, celsius, cooling_state, watts, memory_bytes;
    double read_rate, write_rate, l2_miss_share, frame_rate, cpu_share, ipc;
    unsigned process_count;
    struct top_process processes[TOP_MAX_PROCESSES];
};

/* False if there is no GPU of that number. `before` may be empty. */
bool top_view_fill(struct top_view *view, const struct readings *before, const struct readings *now,
                   unsigned gpu, enum top_order order);
void top_view_print_json(FILE *out, const struct top_view *view, int64_t wall_ns);
