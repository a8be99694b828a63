/* The register map of the Job Manager GPUs, with its commands and flags. */
#ifndef JM_REGISTERS_H
#define JM_REGISTERS_H

enum {
    GPU_ID = 0x000,
    L2_FEATURES = 0x004,
    CORE_FEATURES = 0x008,
    TILER_FEATURES = 0x00c,
    MEM_FEATURES = 0x010,
    MMU_FEATURES = 0x014,
    AS_PRESENT = 0x018,
    JS_PRESENT = 0x01c,
    GPU_IRQ = 0x020,
    GPU_COMMAND = 0x030,
    GPU_STATUS = 0x034,
    PRFCNT_BASE = 0x060,
    PRFCNT_CONFIG = 0x068,
    PRFCNT_JM_EN = 0x06c,
    PRFCNT_SHADER_EN = 0x070,
    PRFCNT_TILER_EN = 0x074,
    PRFCNT_L2_EN = 0x07c,
    CYCLE_COUNT = 0x090,
    TIMESTAMP = 0x098,
    THREAD_MAX_THREADS = 0x0a0,
    THREAD_MAX_BARRIER_SIZE = 0x0a8,
    JS_FEATURES = 0x0c0,
    /* Banks with one 16-byte entry for each JmPowerDomain. */
    POWER_PRESENT = 0x100,
    POWER_READY = 0x140,
    POWER_ON = 0x180,
    POWER_OFF = 0x1c0,
    POWER_BANKS_END = 0x200,
    QUIRKS = 0xf00,
    JOB_IRQ = 0x1000,
    JOB_SLOT_STATE = 0x1010,
    SLOTS = 0x1800,
    SLOT_STRIDE = 0x80,
    MMU_IRQ = 0x2000,
    SPACES = 0x2400,
    SPACE_STRIDE = 0x40,
    WINDOW_SIZE = 0x4000,
};

enum {
    GPU_SOFT_RESET = 1,
    GPU_HARD_RESET,
    GPU_PRFCNT_CLEAR,
    GPU_PRFCNT_SAMPLE,
    GPU_CYCLE_COUNT_START,
    GPU_CYCLE_COUNT_STOP,
    GPU_CLEAN_CACHES,
    GPU_CLEAN_INVALIDATE_CACHES,
};

#define GPU_IRQ_RESET_COMPLETED BIT(8)
#define GPU_IRQ_POWER_CHANGED (BIT(9) | BIT(10))
#define GPU_IRQ_SAMPLE_COMPLETED BIT(16)
#define GPU_IRQ_CACHES_CLEANED BIT(17)
#define GPU_STATUS_ACTIVE BIT(0)
#define GPU_STATUS_CYCLE_COUNT_ACTIVE BIT(6)
#define TIMESTAMP_HZ 24000000

enum {
    SLOT_HEAD = 0x00,
    SLOT_TAIL = 0x08,
    SLOT_AFFINITY = 0x10,
    SLOT_CONFIG = 0x18,
    SLOT_COMMAND = 0x20,
    SLOT_STATUS = 0x24,
    SLOT_HEAD_NEXT = 0x40,
    SLOT_AFFINITY_NEXT = 0x50,
    SLOT_CONFIG_NEXT = 0x58,
    SLOT_COMMAND_NEXT = 0x60,
};

/* The _0 and _1 commands stop a chain only if its CHAIN_FLAG has that value. */
enum {
    START = 1,
    SOFT_STOP,
    HARD_STOP,
    SOFT_STOP_0,
    HARD_STOP_0,
    SOFT_STOP_1,
    HARD_STOP_1
};
enum {
    JOB_DONE = 1,
    JOB_STOPPED = 3,
    JOB_TERMINATED = 4,
    JOB_ACTIVE = 8,
    JOB_READ_FAULT = 0x42
};

#define CHAIN_FLAG BIT(11)
#define JOB_IRQ_DONE(slot) BIT(slot)
#define JOB_IRQ_FAILED(slot) BIT((slot) + 16)

/* Indices into JmAddressSpace.registers. */
enum {
    SPACE_TABLE = 0,
    SPACE_COMMAND = 6,
    SPACE_FAULT_STATUS = 7,
    SPACE_FAULT_ADDRESS = 8
};

#define SPACE_COMMAND_UPDATE 1
#define FAULT_TRANSLATION(level) (0xc0 + (level))
#define FAULT_ACCESS(write) ((write) ? 0x300 : 0x200)
#define ENTRY_VALID BIT(0)
#define ENTRY_TABLE BIT(1)
#define ENTRY_ADDRESS MAKE_64BIT_MASK(12, 36)

#endif
