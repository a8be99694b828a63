/*
 * kbase on the rig, answering from a recording. A request fails the test unless the recording has
 * it, with the same bytes and in the same order.
 */
#pragma once

#include "tests/unit/support/kbase_recording.h"
#include "tests/unit/support/rig.h"
#include "tests/unit/support/tracepoints.h"

#define KBASE_DEBUGFS "/sys/kernel/debug/mali0"
#define KBASE_OWN_PID 77

#define KBASE_UK_VERSION_CHECK 0xc0108000
#define KBASE_UK_GPU_PROPS 0xc218820e
#define KBASE_UK_READER_SETUP 0xc0208224
#define KBASE_VERSION_CHECK_JM 0xc0048000
#define KBASE_VERSION_CHECK_CSF 0xc0048034
#define KBASE_GET_GPUPROPS 0x40108003
#define KBASE_GET_DDK_VERSION 0x4010800d
#define KBASE_READER_SETUP 0x40148008
#define KBASE_GET_BUFFER_SIZE 0x8004be01
#define KBASE_DUMP 0x4004be10
#define KBASE_GET_BUFFER 0x8010be20
#define KBASE_PUT_BUFFER 0x4010be21
#define KBASE_ENUM_INFO 0xc0108038
#define KBASE_PRFCNT_SETUP 0xc0108039
#define KBASE_COMMAND 0x4010bf00
#define KBASE_GET_SAMPLE 0x8010bf01
#define KBASE_PUT_SAMPLE 0x4010bf10

struct fake_kbase {
    struct rig *rig;
    struct tracepoints *tracepoints;
    struct kbase_recording *recording; /* a test may spoil it */
    char path[64];                     /* the device's, in sysfs */
    unsigned sample; /* is given at each read, and its reader is the only one on offer */
    uint32_t failing_number;
    int failure;
    bool asleep;
    void (*before_call)(struct fake_kbase *kbase);
    void *context;

    unsigned opens, samples_taken, tried_other_reader;
    struct source *reader;
    bool dumped, held;
    uint8_t *mapping;
    size_t mapping_size;
    int64_t powered_ns, updated_ns;
};

/* Makes a rig with /dev/mali0 on this platform device, and a /proc with us and kthreadd. */
struct fake_kbase *fake_kbase_new(const char *folder, const char *recording, const char *device);
void fake_kbase_free(struct fake_kbase *kbase);

/* A file in the device's sysfs folder. */
void fake_kbase_write(struct fake_kbase *kbase, const char *file, const char *text);
void fake_kbase_add_process(struct fake_kbase *kbase, int pid, const char *name);
/* Lists the job event. Releases before Bifrost's r17 have no gpu_id in it. */
void fake_kbase_add_job_event(struct fake_kbase *kbase, bool has_gpu_id);

enum slot_event {
    SLOT_START = 1,
    SLOT_STOP,
    SLOT_SOFT_STOP
};
void fake_kbase_fire(struct fake_kbase *kbase, enum slot_event event, unsigned slot, int pid,
                     unsigned atom);
