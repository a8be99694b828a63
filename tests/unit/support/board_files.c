#include "tests/unit/support/board_files.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/text.h"
#include "tests/unit/support/rig_files.h"

/* The contents of a file that follows the clock: this, and its row's number as a letter. */
#define FOLLOWS_CLOCK '\1'
#define CPUS "/sys/devices/system/cpu"
#define PMUS "/sys/bus/event_source/devices"
#define ARM_CPU(number) "processor\t: " #number "\nCPU implementer\t: 0x41\nCPU part\t: 0xd03\n\n"
#define TIMER_HERTZ 24000000

static double seconds_up(const struct whole_board *board)
{
    return to_seconds(board->rig->now_ns - board->made_ns);
}

double board_fast_seconds(const struct whole_board *board)
{
    return seconds_up(board) * BOARD_FAST_SHARE;
}

double board_slow_seconds(const struct whole_board *board)
{
    return seconds_up(board) * BOARD_SLOW_SHARE +
           to_seconds(board->held_ns) * (1 - BOARD_SLOW_SHARE - BOARD_FAST_SHARE);
}

static uint32_t wrapped(double number)
{
    return (uint32_t)llround(number);
}

static void print_active_time(const struct whole_board *board, FILE *out)
{
    double seconds = board_slow_seconds(board) + board_fast_seconds(board);

    (void)fprintf(out, "%d\n", (int32_t)wrapped(seconds * 1000));
}

static void print_trans_stat(const struct whole_board *board, FILE *out)
{
    uint32_t each_way = wrapped(seconds_up(board) * BOARD_TRANSITIONS / 2);

    (void)fprintf(out,
                  "     From  :   To\n           :%10d%10d   time(ms)\n"
                  "*%10d:%10u%10u%10u\n %10d:%10u%10u%10u\nTotal transition : %u\n",
                  BOARD_SLOW_HERTZ, BOARD_FAST_HERTZ, BOARD_SLOW_HERTZ, 0, each_way,
                  wrapped(board_slow_seconds(board) * 1000), BOARD_FAST_HERTZ, each_way, 0,
                  wrapped(board_fast_seconds(board) * 1000), 2 * each_way);
}

static void print_utilization(const struct whole_board *board, FILE *out)
{
    int64_t idle_ns = board->rig->now_ns - board->made_ns - board->busy_ns;

    (void)fprintf(out, "busy_time: %u idle_time: %u\n", (uint32_t)(board->busy_ns / 256),
                  (uint32_t)(idle_ns / 256));
}

static uint64_t cpu_ticks(const struct whole_board *board)
{
    return (uint64_t)llround(seconds_up(board) * BOARD_CPU_SHARE * 100);
}

static void print_stat(const struct whole_board *board, FILE *out)
{
    (void)fputs("cpu  1 1 1 1 1 1 1 1\n", out);
    for (int cpu = 0; cpu < BOARD_CPUS; cpu++)
        (void)fprintf(out, "cpu%d %" PRIu64 " 0 0 7 0 0 0 0\n", cpu, UINT32_MAX + cpu_ticks(board));
    (void)fputs("intr 1\n", out);
}

static void print_process(const struct whole_board *board, FILE *out)
{
    (void)fprintf(out, "500 (kiosk) S 1 1 1 0 -1 0 0 0 0 0 %" PRIu64 " 0 0 0 20 0 1 0 77 0 0\n",
                  cpu_ticks(board));
}

/* panthor multiplies its timer's ticks by 10^9 in 64 bits. */
static void print_fdinfo(const struct whole_board *board, FILE *out)
{
    uint64_t ticks = (uint64_t)llround(to_seconds(board->busy_ns) * TIMER_HERTZ);

    (void)fprintf(out, "pos:\t0\ndrm-driver:\t%s\ndrm-client-id:\t7\n", board_names[board->kind]);
    if (board->kind == BOARD_PANTHOR)
        (void)fprintf(out, "drm-engine-panthor:\t%" PRIu64 " ns\n", ticks * SECOND / TIMER_HERTZ);
    else if (board->kind == BOARD_PANFROST)
        (void)fprintf(out, "drm-engine-fragment:\t%" PRId64 " ns\ndrm-engine-vertex-tiler:\t0 ns\n",
                      board->busy_ns);
    (void)fputs("drm-shared-memory:\t0\ndrm-resident-memory:\t2048 KiB\n", out);
}

/* A path that does not start with a slash is in the GPU's folder. */
static const struct file {
    const char *path, *text;
    void (*print)(const struct whole_board *board, FILE *out);
} files[] = {
    {"power/runtime_active_time", NULL, print_active_time},
    {"devfreq/gpu/trans_stat", NULL, print_trans_stat},
    {KBASE_DEBUGFS "/dvfs_utilization", NULL, print_utilization},
    {"/proc/stat", NULL, print_stat},
    {"/proc/500/stat", NULL, print_process},
    {"/proc/500/fdinfo/3", NULL, print_fdinfo},
    {"power/runtime_status", "active\n", NULL},
    {"power/autosuspend_delay_ms", "50\n", NULL},
    {"profiling", "0\n", NULL},
    {"devfreq/gpu/available_frequencies", "200000000 800000000\n", NULL},
    {"devfreq/gpu/cur_freq", "200000000\n", NULL},
    {"devfreq/gpu/target_freq", "200000000\n", NULL},
    {"devfreq/gpu/min_freq", "200000000\n", NULL},
    {"devfreq/gpu/max_freq", "800000000\n", NULL},
    {"devfreq/gpu/governor", "simple_ondemand\n", NULL},
    {"/sys/devices/dmc/uevent", "", NULL},
    {"/sys/class/devfreq/dmc/cur_freq", "933000000\n", NULL},
    {"/sys/class/thermal/thermal_zone0/type", "gpu-thermal\n", NULL},
    {"/sys/class/thermal/thermal_zone0/temp", "61000\n", NULL},
    {"/sys/class/thermal/cooling_device0/type", "thermal-devfreq-0\n", NULL},
    {"/sys/class/thermal/cooling_device0/cur_state", "1\n", NULL},
    {"/sys/class/thermal/cooling_device0/max_state", "5\n", NULL},
    {"/sys/class/regulator/regulator.1/name", "vdd_gpu\n", NULL},
    {"/sys/class/regulator/regulator.1/microvolts", "900000\n", NULL},
    {"/sys/class/hwmon/hwmon0/name", "ina226_gpu\n", NULL},
    {"/sys/class/hwmon/hwmon0/power1_input", "1500000\n", NULL},
    {"/sys/class/hwmon/hwmon1/name", "ina226_cpu\n", NULL},
    {"/sys/class/hwmon/hwmon1/power1_input", "3000000\n", NULL},
    {"/sys/class/drm/card1-HDMI-A-1/enabled", "enabled\n", NULL},
    {CPUS "/possible", "0-3\n", NULL},
    {CPUS "/cpu0/cpufreq/related_cpus", "0 1 2 3\n", NULL},
    {CPUS "/cpu0/cpufreq/scaling_cur_freq", "1400000\n", NULL},
    {PMUS "/armv8_pmuv3/type", "8\n", NULL},
    {PMUS "/armv8_pmuv3/cpus", "0-3\n", NULL},
    {PMUS "/armv8_pmuv3/format/event", "config:0-15\n", NULL},
    {PMUS "/armv8_pmuv3/events/cpu_cycles", "event=0x0011\n", NULL},
    {PMUS "/armv8_pmuv3/events/inst_retired", "event=0x0008\n", NULL},
    {PMUS "/meson_ddr_bw/type", "9\n", NULL},
    {PMUS "/meson_ddr_bw/cpumask", "0\n", NULL},
    {PMUS "/meson_ddr_bw/format/event", "config:0-7\n", NULL},
    {PMUS "/meson_ddr_bw/events/total_rw_bytes", "event=0x0\n", NULL},
    {PMUS "/meson_ddr_bw/events/total_rw_bytes.unit", "MB\n", NULL},
    {PMUS "/meson_ddr_bw/events/total_rw_bytes.scale", "9.536743164e-07\n", NULL},
    {"/proc/cpuinfo", ARM_CPU(0) ARM_CPU(1) ARM_CPU(2) ARM_CPU(3), NULL},
    {"/proc/device-tree/model", "Whole board", NULL},
    {"/proc/loadavg", "0.00 0.00 0.00 1/100 500\n", NULL},
    {"/proc/1/stat", "1 (init) S 0 1 1 0 -1 0 0 0 0 0 5 5 0 0 20 0 1 0 1 0 0\n", NULL},
    {"/proc/2/stat", "2 (kthreadd) S 0 0 0 0 -1 0 0 0 0 0 5 5 0 0 20 0 1 0 1 0 0\n", NULL},
    {"/proc/500/status", "Tgid:\t500\n", NULL},
    {"/proc/500/cgroup", "0::/system.slice/kiosk.service\n", NULL},
    {"/etc/os-release", "PRETTY_NAME=\"Kiosk 1\"\n", NULL},
    {"/dev/kmsg", "", NULL},
    {"/sys/kernel/debug/dri/128/clients",
     "             command  tgid dev master a   uid      magic\n"
     "               kiosk   500 128   n    n     0          0\n",
     NULL},
    {KBASE_DEBUGFS "/gpu_memory", "mali0                    512\n  kctx-0xee0a1000 512\n", NULL},
    {KBASE_DEBUGFS "/ctx/500_1/mem_view", "", NULL},
    {UTGARD_FILES "/gpu_memory",
     "  Name (:bytes)  pid  mali_mem  max_mali_mem  external_mem  ump_mem  dma_mem\n====\n"
     "  kiosk                      500         4096        4096             0                0"
     "           0         \nMali mem usage: 4096\n",
     NULL},
};

void board_lay_out_files(struct whole_board *board)
{
    struct rig *rig = board->rig;
    char path[KERNEL_PATH_SIZE];

    for (const struct file *file = files; file < files + COUNT_OF(files); file++) {
        const char mark[] = {FOLLOWS_CLOCK, (char)('a' + (file - files)), '\0'};
        bool absolute = *file->path == '/';

        (void)text_format(path, sizeof(path), "%s%s%s", absolute ? "" : board->gpu_path,
                          absolute ? "" : "/", file->path);
        rig_write(rig, path, "%s", file->print ? mark : file->text);
    }
    for (int cpu = 1; cpu < BOARD_CPUS; cpu++) {
        (void)text_format(path, sizeof(path), CPUS "/cpu%d/cpufreq", cpu);
        rig_link(rig, path, CPUS "/cpu0/cpufreq");
    }
    rig_link(rig, "/sys/class/devfreq/dmc/device", "/sys/devices/dmc");
    rig_link(rig, "/sys/class/thermal/thermal_zone0/cdev0", "/sys/class/thermal/cooling_device0");
    (void)text_copy(rig->settings.sensors_gpu_rail, sizeof(rig->settings.sensors_gpu_rail),
                    "ina226_gpu");
}

ssize_t board_files_call(struct whole_board *board, struct kernel_call *call)
{
    ssize_t length = rig_files_call(board->rig, call);
    const char *mark = call->answer;
    char text[512];

    if (length != 2 || *mark != FOLLOWS_CLOCK)
        return length;
    FILE *out = fmemopen(text, sizeof(text), "w");
    files[mark[1] - 'a'].print(board, out);
    assert_int_equal(fclose(out), 0);
    return rig_answer(call, text, strlen(text));
}
