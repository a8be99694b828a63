/*
 * Makes the CPUs take turns in simulated time. Between two timers, QEMU 7.2 lets the first CPU that
 * has work run all the instructions, so a CPU that spins while it waits for a later one never ends.
 * With paced=on, it also keeps simulated time from running ahead of the host's.
 */
#include "qemu/osdep.h"

/* Debian's QEMU has this option, which moves the members of CPUState. */
#define CONFIG_PLUGIN 1

#include "hw/core/cpu.h"
#include "hw/qdev-properties.h"
#include "qapi/error.h"
#include "qemu/main-loop.h"
#include "qemu/timer.h"
#include "sysemu/cpus.h"

#define TURN_NS (100L * SCALE_US)
/* Each look at an idle board costs the host a switch of threads. */
#define IDLE_NS (10L * SCALE_MS)
/* A board that falls further behind the host, as when it boots, does not make all of it up. */
#define LONGEST_LAG_NS (500L * SCALE_MS)
/* From exec/cpu-all.h, which only code for one target can include. */
#define EXCP_YIELD 0x10004
#define NO_EXCEPTION (-1)

#define TYPE_BOARD_TURNS "board-turns"
OBJECT_DECLARE_SIMPLE_TYPE(BoardTurns, BOARD_TURNS)

struct BoardTurns {
    DeviceState parent;
    QEMUTimer *timer;
    int cpu_count;
    int favoured;
    bool paced;
    int64_t host_offset_ns; /* the host's clock minus the board's, when they are level */
};

static void keep_pace(BoardTurns *turns)
{
    int64_t lag_ns = qemu_clock_get_ns(QEMU_CLOCK_REALTIME) - turns->host_offset_ns -
                     qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL);

    if (lag_ns > LONGEST_LAG_NS)
        turns->host_offset_ns += lag_ns - LONGEST_LAG_NS;
    if (lag_ns < -SCALE_MS) {
        qemu_mutex_unlock_iothread();
        g_usleep(-lag_ns / SCALE_US);
        qemu_mutex_lock_iothread();
    }
}

/* QEMU calls this on the CPUs' thread, before it starts again with the first CPU. */
static void next_turn(void *opaque)
{
    BoardTurns *turns = opaque;
    int64_t length = all_cpu_threads_idle() ? IDLE_NS : TURN_NS;

    turns->favoured = (turns->favoured + 1) % turns->cpu_count;
    for (int index = 0; index < turns->favoured; index++) {
        CPUState *cpu = qemu_get_cpu(index);

        if (!cpu->halted && cpu->exception_index == NO_EXCEPTION)
            cpu->exception_index = EXCP_YIELD;
    }
    timer_mod(turns->timer, qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL) + length);
    if (turns->paced)
        keep_pace(turns);
}

static void realize(DeviceState *device, Error **errp)
{
    BoardTurns *turns = BOARD_TURNS(device);

    for (CPUState *cpu; (cpu = qemu_get_cpu(turns->cpu_count)); turns->cpu_count++) {
        if (cpu->cpu_index != turns->cpu_count || cpu->cluster_index != UNASSIGNED_CLUSTER_INDEX) {
            error_setg(errp, "this QEMU's CPUState is not that of Debian 12's");
            return;
        }
    }
    turns->host_offset_ns = qemu_clock_get_ns(QEMU_CLOCK_REALTIME);
    turns->timer = timer_new_ns(QEMU_CLOCK_VIRTUAL, next_turn, turns);
    timer_mod(turns->timer, TURN_NS);
}

static Property properties[] = {
    DEFINE_PROP_BOOL("paced", BoardTurns, paced, false),
    DEFINE_PROP_END_OF_LIST(),
};

static void class_init(ObjectClass *class, void *data)
{
    DEVICE_CLASS(class)->realize = realize;
    device_class_set_props(DEVICE_CLASS(class), properties);
}

static const TypeInfo types[] = {{
    .name = TYPE_BOARD_TURNS,
    .parent = TYPE_DEVICE,
    .instance_size = sizeof(BoardTurns),
    .class_init = class_init,
}};
DEFINE_TYPES(types)
