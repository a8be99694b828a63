#include "exporter/commands/cures.h"

#include <string.h>

#include "common/base.h"

#define ANY COLLECTOR_COUNT

#define PETALINUX                                                                                  \
    "In PetaLinux: petalinux-config -c kernel, or MALI_EXPORTER_KERNEL_FEATURES in the layer."
#define PERF_PRIVILEGE                                                                             \
    "Run as root, or give the service CAP_PERFMON (CAP_SYS_ADMIN before Linux 5.8, and where "     \
    "kernel.perf_event_paranoid is above 2, as on Debian)"
#define PERF_COST "Either lets the sampling process watch every process on the system."
#define SEND_A_CAPTURE                                                                             \
    "If it lasts, report it with a capture:\n mali-exporter capture --duration=10s "               \
    "--output=board.capture"

/* The first row that fits wins. */
static const struct cure cures[] = {
    {PROBLEM_NO_GPU, ANY, NULL,
     "Load the GPU's driver: lima for a Mali-400 or 450, panfrost for a T600 to G57, panthor for a "
     "G310 or later, or the vendor's mali or mali_kbase. For example:\n modprobe panfrost\n"
     "The GPU must be enabled in the device tree. A container needs /sys and the device node. For "
     "another maker's GPU, add --gpu.drivers=all.",
     NULL},

    {PROBLEM_NO_PERMISSION, COLLECTOR_GPU, NULL,
     "Run as root, or join the group of the GPU's device node (render; video for /dev/mali*) and "
     "log in again:\n usermod -aG render USER",
     NULL},
    {PROBLEM_NO_PERMISSION, COLLECTOR_HWCNT, "utgard",
     "Run as root: the counters are in debugfs, which only root may enter.", NULL},
    {PROBLEM_NO_PERMISSION, COLLECTOR_HWCNT, NULL,
     "Run as root, or join the group of the GPU's device node (render; video for /dev/mali*) and "
     "log in again:\n usermod -aG render USER",
     NULL},
    {PROBLEM_NO_PERMISSION, COLLECTOR_PMU, NULL, PERF_PRIVILEGE ".", PERF_COST},
    {PROBLEM_NO_PERMISSION, COLLECTOR_DDR, NULL, PERF_PRIVILEGE ".", PERF_COST},
    {PROBLEM_NO_PERMISSION, COLLECTOR_JOBS, NULL,
     PERF_PRIVILEGE ", and CAP_DAC_READ_SEARCH for tracefs and debugfs.", PERF_COST},
    {PROBLEM_NO_PERMISSION, COLLECTOR_FRAMES, NULL,
     PERF_PRIVILEGE ", and CAP_DAC_READ_SEARCH for tracefs.", PERF_COST},
    {PROBLEM_NO_PERMISSION, COLLECTOR_HEALTH, NULL,
     "Run as root, or give the service CAP_SYSLOG and access to /dev/kmsg.",
     "The sampling process can then read the whole kernel log."},
    {PROBLEM_NO_PERMISSION, ANY, NULL, "Run as root, or let this user read that file.", NULL},
    {PROBLEM_HIDDEN_PROCESSES, ANY, NULL,
     "Run as root, or give the service CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH. A container needs "
     "--pid=host.",
     "The sampling process can then look into every other process."},
    {PROBLEM_PROFILING_OFF, ANY, NULL,
     "Run as root, so that the switch can be set and put back, or write the value above to that "
     "file at boot.",
     "The driver then reads a timer and a cycle counter around each job."},

    {PROBLEM_GATE_OFF, ANY, NULL,
     "Open the gate now, and at every boot:\n"
     " echo 1 >/sys/module/panfrost/parameters/unstable_ioctls\n"
     " echo 'options panfrost unstable_ioctls=1' >/etc/modprobe.d/panfrost.conf\n"
     "If the driver is built in, add panfrost.unstable_ioctls=1 to the kernel's command line.",
     "It taints the kernel until the next boot, and every user of the GPU can then read the "
     "counters, which can tell what is typed."},
    {PROBLEM_IN_USE, COLLECTOR_HWCNT, NULL,
     "Stop the other program, such as Perfetto's GPU producer, gator, or a mali-exporter with "
     "another --path.runtime or user. The counters return by themselves.",
     NULL},
    {PROBLEM_IN_USE, ANY, NULL, "Stop the other program that uses perf events.", NULL},
    {PROBLEM_LENT, ANY, NULL, "They return when the command ends.", NULL},
    {PROBLEM_SATURATED, ANY, NULL, "Read them more often, with --sampling.interval=250ms.",
     "More wake-ups."},
    {PROBLEM_COUNTERS_RESET, ANY, NULL,
     "They are set up again by themselves. dmesg tells why the GPU was reset.", NULL},
    {PROBLEM_PANIC_ON_WARN, ANY, NULL,
     "Clear kernel.panic_on_warn, or take the risk with --hwcnt.hold=always.",
     "With both set, a GPU reset or a system suspend panics the kernel."},
    {PROBLEM_UNKNOWN_COUNTER, ANY, NULL,
     "Correct -e or --hwcnt.raw. These are the names:\n mali-exporter stat --list", NULL},
    {PROBLEM_UNKNOWN_GPU, ANY, NULL, "Update mali-exporter. " SEND_A_CAPTURE, NULL},
    {PROBLEM_DRIVER_TOO_OLD, ANY, NULL, "Use a kernel with kbase r7p0 or later.",
     "Arm's libraries have to match the driver's release."},
    {PROBLEM_UNSUPPORTED, COLLECTOR_HWCNT, "lima",
     "lima has no counters. Arm's vendor driver, mali.ko, has them.",
     "It replaces lima, and needs Arm's libraries in place of Mesa."},
    {PROBLEM_UNSUPPORTED, COLLECTOR_HWCNT, "panthor",
     "panthor has no counters. Arm's vendor driver, kbase, has them.",
     "It needs the vendor's kernel, and Arm's libraries in place of Mesa."},
    {PROBLEM_UNSUPPORTED, ANY, NULL, "There is none with this driver.", NULL},

    {PROBLEM_NO_TRACEPOINTS, COLLECTOR_JOBS, "kbase",
     "Build the kernel with CONFIG_FTRACE, CONFIG_ENABLE_DEFAULT_TRACERS and CONFIG_PERF_EVENTS, "
     "and kbase with CONFIG_MALI_GATOR_SUPPORT. GPUs from the G310 on have no job events.",
     "A larger kernel."},
    {PROBLEM_NO_TRACEPOINTS, ANY, "utgard",
     "Build the kernel with CONFIG_FTRACE, CONFIG_ENABLE_DEFAULT_TRACERS and CONFIG_PERF_EVENTS, "
     "and then mali.ko again, which becomes a profiling build. " PETALINUX,
     "A larger kernel."},
    {PROBLEM_NO_TRACEPOINTS, ANY, NULL,
     "Mount tracefs:\n mount -t tracefs tracefs /sys/kernel/tracing\n"
     "If there is none, build the kernel with CONFIG_FTRACE, CONFIG_ENABLE_DEFAULT_TRACERS and "
     "CONFIG_PERF_EVENTS. " PETALINUX,
     "A larger kernel."},
    {PROBLEM_LOST_RECORDS, ANY, NULL, "Read them more often, with --sampling.interval=250ms.",
     "More wake-ups."},
    {PROBLEM_AMBIGUOUS, ANY, NULL, "Only a kernel whose events name the device can help.", NULL},
    {PROBLEM_NOT_POLLED, ANY, NULL,
     "Choose a governor that measures load:\n echo simple_ondemand "
     ">/sys/class/devfreq/DEVICE/governor",
     "The clock then follows the load."},
    {PROBLEM_NO_BUSY_SOURCE, ANY, NULL, "Any one source is enough: see the other reasons.", NULL},

    {PROBLEM_NO_CLOCK, ANY, NULL,
     "Give the GPU an operating-points-v2 table in the device tree, and build the kernel with "
     "CONFIG_PM_DEVFREQ. A ZynqMP has none, and runs at one clock.",
     NULL},
    {PROBLEM_NO_RESIDENCY, ANY, NULL, "The kernel tells it for tables of up to 18 clocks.", NULL},
    {PROBLEM_NO_RUNTIME_PM, ANY, NULL,
     "Build the kernel with CONFIG_PM (CONFIG_PM_RUNTIME before 3.19).", NULL},
    {PROBLEM_NO_TEMPERATURE, ANY, NULL,
     "If the chip has a GPU sensor, load its driver and name its thermal zone gpu-thermal in the "
     "device tree.",
     NULL},
    {PROBLEM_NO_COOLING, ANY, NULL,
     "Build the kernel with CONFIG_DEVFREQ_THERMAL, and give the GPU #cooling-cells in the device "
     "tree.",
     NULL},
    {PROBLEM_NO_VOLTAGE, ANY, NULL, "Name the GPU's regulator as mali-supply in the device tree.",
     NULL},
    {PROBLEM_NO_POWER, ANY, NULL,
     "Most boards have none. If a rail of mali_rail_power_watts feeds the GPU alone, name it with "
     "--sensors.gpu-rail.",
     NULL},
    {PROBLEM_UNKNOWN_RAIL, ANY, NULL,
     "Take the name from a rail label:\n mali-exporter --once --sensors.gpu-rail= | grep mali_rail",
     NULL},
    {PROBLEM_SENSOR_OFF, ANY, NULL, "Write 1 to that file at boot.",
     "The sensor's driver then polls the I2C bus."},

    {PROBLEM_NO_PMU, ANY, NULL,
     "Build the kernel with CONFIG_PERF_EVENTS, CONFIG_ARM_PMU and CONFIG_HW_PERF_EVENTS, and give "
     "the device tree a pmu node. " PETALINUX " A virtual machine has to be given a PMU.",
     NULL},
    {PROBLEM_UNSAFE_KERNEL, ANY, NULL, "Use Linux 4.6 or later, or add --pmu.force.",
     "Even its safe mode may crash the board; it then stays off after the reboot."},
    {PROBLEM_CRASH_MARKER, ANY, NULL, "Remove that file to try again.",
     "The board may crash again."},
    {PROBLEM_NO_MARKER, ANY, NULL, "Point --path.state at a writable directory on disk.", NULL},
    {PROBLEM_EVENT_MISSING, ANY, NULL,
     "For CPU events, choose with --pmu.events from /sys/bus/event_source/devices/*/events.", NULL},
    {PROBLEM_NOT_COUNTING, ANY, NULL, "The board's firmware has to allow non-invasive debugging.",
     NULL},
    {PROBLEM_IMPLAUSIBLE, ANY, NULL,
     "Use Linux 4.6 or later, which keeps counters through deep idle.", NULL},

    {PROBLEM_NOT_PRESENT, ANY, NULL,
     "There is none, unless the board has it and its driver is not loaded or debugfs is not "
     "mounted.",
     NULL},
    {PROBLEM_DEVICE_GONE, ANY, NULL, "Load or bind the driver again. dmesg may tell why it went.",
     NULL},
    {PROBLEM_NO_RESOURCES, ANY, NULL, "Free memory or space, or raise the service's limits.", NULL},
    {PROBLEM_STUCK, ANY, NULL, "Look in dmesg for a driver or bus that hangs.", NULL},
    {PROBLEM_PAUSED, ANY, NULL, "Look for what stops the service or starves it of CPU time.", NULL},
    {PROBLEM_HTTP_REPLACED, ANY, NULL, "The service's log says how it ended.", NULL},
    {PROBLEM_SERIES_LIMIT, ANY, NULL,
     "Switch off a collector that you do not need, with --no-collector.NAME.", NULL},
    {PROBLEM_TOO_MANY_CLIENTS, ANY, NULL,
     "Look for a program that opens the GPU and never closes it.", NULL},
    {PROBLEM_READ_FAILED, ANY, NULL, "Look in dmesg. " SEND_A_CAPTURE, NULL},
    {PROBLEM_BAD_DATA, ANY, NULL, SEND_A_CAPTURE, NULL},
};

const struct cure *cure_for(enum collector_id collector, enum problem problem, const char *driver)
{
    for (const struct cure *cure = cures; cure < cures + COUNT_OF(cures); cure++)
        if (cure->problem == problem && (cure->collector == ANY || cure->collector == collector) &&
            (!cure->driver || strcmp(cure->driver, driver) == 0))
            return cure;
    return NULL;
}
