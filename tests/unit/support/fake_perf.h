/* A pretended perf subsystem for the rig: its PMUs in sysfs, and events that follow the clock. */
#pragma once

#include "collectors/system/cpus.h"
#include "tests/unit/support/rig.h"

#define FAKE_CYCLES 0x11
#define FAKE_INSTRUCTIONS 0x08
#define FAKE_L1D_MISSES 0x03
#define FAKE_L2_MISSES 0x17
#define FAKE_BRANCH_MISSES 0x10

enum {
    PART_A7 = 0xc07,
    PART_A15 = 0xc0f,
    PART_A53 = 0xd03,
    PART_A72 = 0xd08
};

struct fake_pmu {
    const char *name;
    uint32_t type;
    uint64_t cpus;
    unsigned counters;      /* besides the one for cycles */
    uint64_t cycles_config; /* what selects that one */
};

struct fake_event {
    const struct source *source; /* NULL for a free slot */
    struct fake_event *leader;
    const struct fake_pmu *pmu;
    int cpu;
    uint64_t number; /* its config, or FAKE_CYCLES */
    unsigned counters_used;
    bool frozen;
    int64_t enabled_ns, running_ns;
    double count;
};

struct fake_perf {
    struct rig *rig;
    struct fake_pmu pmus[4];
    unsigned pmu_count;
    const char *release;
    int open_error;
    uint64_t online;
    /* Events a second: rates[number] on CPU 0, and (1 + cpu / 10) times that on the others. */
    double rates[0x100];
    double running_share;
    void (*on_open)(struct fake_perf *perf);

    unsigned opens, grouped_opens, reads;
    int64_t updated_ns;
    struct fake_event events[128];
};

/* A rig with these CPUs, all online, and no PMU yet. Each is its Arm part number, or 0 for x86. */
struct fake_perf *fake_perf_new(const unsigned *parts, int cpu_count);
void fake_perf_free(struct fake_perf *perf);

/* `cpus` is the text of the PMU's cpus file, which NULL leaves out. */
void fake_perf_add_pmu(struct fake_perf *perf, struct fake_pmu pmu, const char *cpus);
void fake_perf_write(struct fake_perf *perf, const char *pmu, const char *file, const char *text);
/* An Arm PMU with sysfs as kernels from 4.8 have it, which lists the default events. */
void fake_perf_add_arm_pmu(struct fake_perf *perf, const char *name, const char *cpus,
                           unsigned counters);
/* As the kernel does, going offline freezes and ungroups the CPU's events for good. */
void fake_perf_set_online(struct fake_perf *perf, int cpu, bool online);
/* Adds to the counts of an event that is open. */
void fake_perf_jump(struct fake_perf *perf, int cpu, uint64_t number, double amount);
