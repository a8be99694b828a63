/* Processes on the rig that hold the GPU open and keep it busy. */
#pragma once

#include "tests/unit/support/rig.h"

#define PROFILING RIG_GPU_PATH "/profiling"
#define USER_LIST "/sys/kernel/debug/dri/128/clients"
#define MAX_TEST_FILES 400

/* One descriptor. Those with the same id are one client, which the first of them describes. */
struct drm_file {
    int pid, fd;
    unsigned id;
    const char *node;
    double load, busy_seconds; /* on the fragment engine */
    unsigned resident_kib, shared_kib;
    const char *text; /* in place of panfrost's fdinfo */
    int error;
};

struct drm_users {
    struct rig *rig;
    char runtime[64];
    struct drm_file files[MAX_TEST_FILES];
    unsigned file_count;
    int64_t worked_ns;
    const char *switch_path;
    bool keys_freeze;
    bool opened;    /* what the watch will say */
    int denied_pid; /* whose descriptors may not be listed */
    unsigned looks; /* listings of a process's descriptors, each of which takes look_ns */
    int64_t look_ns;
    unsigned fdinfo_reads;
};

/* Fixtures. The GPU is added by users_start(). */
int users_set_up(void **state);
int users_tear_down(void **state);
void users_start(struct drm_users *users, const char *driver);

/* It belongs to NAME.service. */
void users_spawn(struct drm_users *users, int pid, const char *name);
void users_set_stat(struct drm_users *users, int pid, const char *name, int cpu_ticks, int start);
void users_exit(struct drm_users *users, int pid);
struct drm_file *users_open(struct drm_users *users, int pid, int fd, unsigned id, double load);
/* A second descriptor for a client, as from fork or a socket. No device is opened. */
void users_share(struct drm_users *users, int pid, int fd, unsigned id);
/* Writes debugfs's list. It ends with 0. */
void users_list(struct drm_users *users, const int *pids);

/* An app's fragment time, or -1 if it is absent. */
double users_app_busy(const struct drm_users *users, const char *name);
