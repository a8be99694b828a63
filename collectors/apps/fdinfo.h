/* The kernel's DRM client usage statistics (Documentation/gpu/drm-usage-stats.rst). */
#pragma once

#include "collectors/report.h"

#define FDINFO_SIZE 4096
#define FDINFO_MAX_ENGINES 12

struct fdinfo_engine {
    char name[16];
    bool has_time, has_cycles; /* cycles count only with total_cycles, the clock that they are of */
    uint64_t time_ns, cycles, total_cycles;
    uint64_t capacity; /* how many like engines the figures add up */
};

struct fdinfo {
    bool has_id;
    uint64_t id;
    uint64_t mount, inode;             /* of the open file, where the kernel gives them */
    double memory_bytes, shared_bytes; /* the first is negative if unknown */
    double current_hertz, top_hertz;   /* 0 if unknown */
    unsigned engine_count;
    struct fdinfo_engine engines[FDINFO_MAX_ENGINES];
};

/* Any file's fdinfo will do. -EBADMSG if it is empty or cut, or a known key has a bad value. */
int fdinfo_parse(const char *text, struct fdinfo *info);

/* ENGINE_ANY for a name that says nothing more; ENGINE_COUNT for work that is not on the GPU. */
enum engine fdinfo_engine_kind(const char *name);
