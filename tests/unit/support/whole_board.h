/*
 * A board on the rig with a source for every collector, all following one steady load: in each
 * period the GPU runs one job. Its running totals are as narrow as any kernel's.
 */
#pragma once

#include "tests/unit/support/fake_kbase.h"
#include "tests/unit/support/fake_utgard.h"
#include "tests/unit/support/invariants.h"

#define BOARD_CPUS SIMULATED_CPUS
#define BOARD_APP_PID 500
#define BOARD_SLOW_HERTZ 200000000
#define BOARD_FAST_HERTZ 800000000
/* These are shares of all time. The GPU is powered for the first two, unless something holds it. */
#define BOARD_SLOW_SHARE 0.4
#define BOARD_FAST_SHARE 0.2
#define BOARD_CPU_SHARE 0.5
/* Each second. */
#define BOARD_CPU_CYCLES 1e9
#define BOARD_DDR_BYTES 3e9
#define BOARD_TRANSITIONS 200
#define BOARD_WATTS 1.5

enum board_kind {
    BOARD_PANFROST,
    BOARD_LIMA,
    BOARD_PANTHOR,
    BOARD_KBASE_T628,
    BOARD_KBASE_G31,
    BOARD_KBASE_G610,
    BOARD_UTGARD,
    BOARD_KINDS
};
extern const char *const board_names[BOARD_KINDS];

struct whole_board {
    enum board_kind kind;
    struct rig *rig;
    struct ledger *ledger; /* checks every snapshot */
    char gpu_path[64];
    int64_t period_ns, job_ns; /* change them before board_start() */
    bool polls;                /* panthor's governor sends an event for each job */
    bool stopped;              /* time passes and the exporter does not run */
    /* If set, the exporter wakes only at multiples of this, which makes a year take seconds. */
    int64_t wake_step_ns;
    /* Stands between the exporter and board_answer(), if set. */
    ssize_t (*meddle)(struct whole_board *board, struct kernel_call *call);
    void *context;

    /* The truth, since the board was made. */
    int64_t made_ns, busy_ns, held_ns;
    uint64_t jobs, frames, dumped_cycles;

    struct tracepoints *tracepoints;
    struct fake_kbase *kbase;
    struct fake_utgard *utgard;
    ssize_t (*driver_hook)(struct rig *rig, struct kernel_call *call);
    void *driver_context;
    struct service_state service;
    int64_t started_ns, advanced_ns, next_job_ns, dumped_busy_ns;
    bool working;
    const struct source *holder; /* of panfrost's counters */
    const char *log_record;      /* the next read of the kernel's log takes it */
};

struct whole_board *board_new(enum board_kind kind);
void board_free(struct whole_board *board);

/* Starts every collector of the registry. The kernel is the rig's, or one in front of it. */
void board_start(struct whole_board *board, struct kernel *kernel);
void board_run(struct whole_board *board, int64_t ns);
/* Takes up the rig's settings, as on SIGHUP. */
void board_reload(struct whole_board *board);
/* The monotonic clock stands still, and all CPUs but the first go offline and come back. */
void board_suspend(struct whole_board *board, int64_t ns);
/* The driver logs a reset. */
void board_log_reset(struct whole_board *board);

ssize_t board_answer(struct whole_board *board, struct kernel_call *call);
/* The seconds for which the GPU has run at the slow clock, and at the fast one. */
double board_slow_seconds(const struct whole_board *board);
double board_fast_seconds(const struct whole_board *board);
