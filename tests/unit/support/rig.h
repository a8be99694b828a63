/* Real collectors, scheduler and aggregation on a pretended kernel with a simulated clock. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "collectors/kernel/backend.h"
#include "exporter/core/monitor.h"

/* Returned by a hook for a call that it leaves to the rig's files. */
#define RIG_NOT_HANDLED (-1000000)

struct rig_file;

struct rig {
    struct kernel kernel;
    struct settings settings; /* the defaults; change them before rig_start() */
    struct environment env;   /* likewise */
    bool stepwise;            /* likewise */
    int64_t now_ns;
    int64_t suspended_ns;
    /* Sees every call first: the place for ioctls, perf events and files that follow the clock. */
    ssize_t (*hook)(struct rig *rig, struct kernel_call *call);
    void *context;
    int open_sources;
    struct snapshot *metrics, *private_rows; /* the latest */

    struct monitor *monitor;
    int64_t next_pass_ns;
    const struct collector *collectors[16];
    struct rig_file *files;
    int files_made;
};

struct rig *rig_new(void);
/* Fails the test if a source was left open. */
void rig_free(struct rig *rig);

/* Files. Directories exist by what is in them. A link's target is an absolute path. */
void rig_write(struct rig *rig, const char *path, const char *format, ...) PRINTF_LIKE(3);
void rig_link(struct rig *rig, const char *path, const char *target);
/* Reads fail with this negative errno until the next rig_write(). */
void rig_fail(struct rig *rig, const char *path, int error);
/* Removes all that is at or under the path. Sources open on it then give -ENODEV. */
void rig_remove(struct rig *rig, const char *path);
const char *rig_contents(struct rig *rig, const char *path);
/* For hooks: gives these bytes as the call's answer. */
ssize_t rig_answer(struct kernel_call *call, const void *bytes, size_t size);

#define RIG_GPU_PATH "/sys/devices/platform/ff9a0000.gpu"
/* Lays out renderD128 at RIG_GPU_PATH with this DRM driver. Identifying it needs a hook. */
void rig_add_drm_gpu(struct rig *rig, const char *driver);
/* A process with one thread, which started long ago. */
void rig_add_process(struct rig *rig, int pid, const char *name);

/* Takes the first samples, with discovery and these collectors. The list ends with NULL. */
void rig_start(struct rig *rig, const struct collector *first, ...);
/* Moves the clock on, with every pass that falls in that time. */
void rig_run(struct rig *rig, int64_t ns);

/* Labels are LABELS() with "gpu" included, and may stop early. rig_value() fails if absent. */
bool rig_has(const struct rig *rig, enum metric metric, const char *const *labels);
double rig_value(const struct rig *rig, enum metric metric, const char *const *labels);
bool rig_has_problem(const struct rig *rig, enum collector_id collector, enum problem problem);

#define assert_near(actual, expected, tolerance)                                                   \
    check_near(actual, expected, tolerance, __FILE__, __LINE__)
void check_near(double actual, double expected, double tolerance, const char *file, int line);
