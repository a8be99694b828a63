#include "tests/unit/support/fake_utgard.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/text.h"

#define TIMELINE "mali/mali_timeline_event"

extern const struct collector utgard_counters_collector, utgard_jobs_collector,
    utgard_memory_collector;

static bool is_powered(const struct fake_utgard *fake)
{
    return fake->phase != FRAME_WAITS ||
           fake->rig->now_ns < fake->idle_since_ns + fake->autosuspend_ns;
}

static void advance(struct fake_utgard *fake)
{
    int64_t now_ns = fake->rig->now_ns, from_ns = fake->advanced_ns;
    double seconds = to_seconds(now_ns - from_ns);

    fake->advanced_ns = now_ns;
    if (fake->phase == FRAME_WAITS) {
        int64_t off_ns = fake->idle_since_ns + fake->autosuspend_ns;

        fake->powered_seconds += to_seconds(GREATER(LESSER(off_ns, now_ns) - from_ns, 0));
        return;
    }
    fake->powered_seconds += seconds;
    *(fake->phase == FRAME_VERTEX ? &fake->vertex_seconds : &fake->fragment_seconds) += seconds;
    for (unsigned i = 0; i < 2 * fake->caches; i++) {
        struct fake_cache_counter *counter = &fake->cache_counters[i / 2][i % 2];

        if (counter->selected >= 0)
            counter->value += seconds * fake_event_rate(counter->selected);
    }
}

static ssize_t answer_state(struct fake_utgard *fake, struct kernel_call *call)
{
    bool fragment = fake->phase == FRAME_FRAGMENT;
    char text[1024];

    fake->state_reads++;
    fake->state_reads_while_off += !is_powered(fake);
    text_format(text, sizeof(text),
                "Mali device driver r9p0-01rel0\nLicense: GPL\n\n"
                "GP queues\n\tQueue depth: 0\nPP queues\n\tQueue depth: 0\n\n"
                "GP group is in state %s\nGP Group: ffffffc87ab31e00\n"
                "\tGP running job:           (null)\n"
                "Physical PP groups in WORKING state (count = %d):\n"
                "Physical PP groups in IDLE state (count = %d):\n"
                "Physical PP Group: ffffffc87ab31c00\n"
                "\tPP running job: ffffffc879004400, subjob 0 \n"
                "Physical PP groups in INACTIVE state (count = 0):\n"
                "Physical PP groups in DISABLED state (count = 0):\n\n",
                fake->phase == FRAME_VERTEX ? "WORKING" : "IDLE", fragment ? 2 : 0,
                fragment ? 0 : 2);
    return rig_answer(call, text, strlen(text));
}

static ssize_t answer_number(struct kernel_call *call, double number)
{
    char text[32];

    text_format(text, sizeof(text), "%.0f\n", floor(number));
    return rig_answer(call, text, strlen(text));
}

/* The rest of the name is as in "0/counter_val1". */
static ssize_t cache_call(struct fake_utgard *fake, const char *rest, struct kernel_call *call)
{
    if ((unsigned)(*rest - '0') >= fake->caches)
        return RIG_NOT_HANDLED;
    struct fake_cache_counter *counter =
        &fake->cache_counters[*rest - '0'][rest[strlen(rest) - 1] - '0'];

    if (call->operation == KERNEL_WRITE)
        *counter = (struct fake_cache_counter){.selected = (int)strtol(call->text, NULL, 10)};
    if (call->operation == KERNEL_READ && strstr(rest, "_val"))
        return answer_number(call, fmod(counter->value, 4294967296.0));
    return RIG_NOT_HANDLED;
}

static ssize_t hook(struct rig *rig, struct kernel_call *call)
{
    struct fake_utgard *fake = rig->context;
    const char *cache = text_after(call->name, UTGARD_FILES "/l2/l2");

    advance(fake);
    fake->writes += call->operation == KERNEL_WRITE;
    if (cache)
        return cache_call(fake, cache, call);
    if (call->operation != KERNEL_READ)
        return tracepoints_call(fake->tracepoints, call);
    if (strcmp(call->name, UTGARD_FILES "/state_dump") == 0 && !*rig_contents(rig, call->name))
        return answer_state(fake, call);
    if (strcmp(call->name, UTGARD_PATH "/power/runtime_active_time") == 0)
        return answer_number(call, fake->powered_seconds * 1000);
    if (strcmp(call->name, UTGARD_PATH "/power/runtime_status") == 0) {
        const char *status = is_powered(fake) ? "active\n" : "suspended\n";

        return rig_answer(call, status, strlen(status));
    }
    return RIG_NOT_HANDLED;
}

void fake_utgard_set_caches(struct fake_utgard *fake, unsigned count)
{
    fake->caches = count;
    for (unsigned i = 0; i < 4 * count; i++) {
        char path[KERNEL_PATH_SIZE];

        text_format(path, sizeof(path), UTGARD_FILES "/l2/l2%u/counter_%s%u", i / 4,
                    i & 2 ? "val" : "src", i % 2);
        rig_write(fake->rig, path, "-1\n");
        fake->cache_counters[i / 4][i % 2].selected = -1;
    }
}

void fake_utgard_select(struct fake_utgard *fake, unsigned counter, int event)
{
    advance(fake);
    fake->cache_counters[0][counter] = (struct fake_cache_counter){.selected = event};
    rig_write(fake->rig,
              counter ? UTGARD_FILES "/l2/l20/counter_src1" : UTGARD_FILES "/l2/l20/counter_src0",
              "%d\n", event);
}

static const char *const job_switches[2][2] = {
    {UTGARD_FILES "/profiling/gp/counter_src0", UTGARD_FILES "/profiling/gp/counter_src1"},
    {UTGARD_FILES "/profiling/pp/counter_src0", UTGARD_FILES "/profiling/pp/counter_src1"},
};

static void lay_out_files(struct fake_utgard *fake)
{
    static const char *const files[][2] = {
        {"/dev/mali", ""},
        {"/sys/module/mali/version", "r9p0-01rel0\n"},
        {"/sys/bus/platform/drivers/mali-utgard/bind", ""},
        {UTGARD_PATH "/misc/mali/dev", "10:58\n"},
        {UTGARD_PATH "/power/runtime_status", ""},
        {UTGARD_PATH "/power/runtime_active_time", ""},
        {UTGARD_FILES "/version", "Mali-400 MP\n"},
        {UTGARD_FILES "/pp/num_cores_total", "2\n"},
        {UTGARD_FILES "/utilization_gp_pp", "0\n"},
        {UTGARD_FILES "/state_dump", ""}, /* simulated for as long as it is empty */
        {UTGARD_FILES "/gpu_memory", "  Name (:bytes)  pid  mali_mem  max_mali_mem  external_mem  "
                                     "ump_mem  dma_mem\n====\nMali mem usage: 0\n"},
    };

    for (size_t i = 0; i < COUNT_OF(files); i++)
        rig_write(fake->rig, files[i][0], "%s", files[i][1]);
    for (unsigned i = 0; i < 4; i++)
        rig_write(fake->rig, job_switches[i / 2][i % 2], "-1\n");
    rig_link(fake->rig, UTGARD_PATH "/driver", "/sys/bus/platform/drivers/mali-utgard");
    rig_link(fake->rig, UTGARD_PATH "/misc/mali/device", UTGARD_PATH);
    rig_link(fake->rig, "/sys/class/misc/mali", UTGARD_PATH "/misc/mali");
    fake_utgard_set_caches(fake, 1);
    rig_add_process(fake->rig, UTGARD_APP_PID, "kiosk");
}

int fake_utgard_setup(void **state)
{
    struct fake_utgard *fake = *state = calloc(1, sizeof(*fake));
    struct rig *rig = fake->rig = rig_new();

    fake->tracepoints = tracepoints_new(rig);
    rig->hook = hook;
    rig->context = fake;
    rig->env.service = &fake->service;
    fake->autosuspend_ns = 100 * MILLISECOND;
    fake->advanced_ns = rig->now_ns;
    lay_out_files(fake);
    text_copy(rig->settings.path_runtime, sizeof(rig->settings.path_runtime),
              "/tmp/mali-utgard-XXXXXX");
    return mkdtemp(rig->settings.path_runtime) ? 0 : -1;
}

/* Fails if the record of a switch was left behind. */
int fake_utgard_teardown(void **state)
{
    struct fake_utgard *fake = *state;
    char folder[sizeof(fake->rig->settings.path_runtime)], lock[sizeof(folder) + 16];

    text_copy(folder, sizeof(folder), fake->rig->settings.path_runtime);
    text_format(lock, sizeof(lock), "%s/switches.lock", folder);
    rig_free(fake->rig);
    tracepoints_free(fake->tracepoints);
    free(fake);
    (void)unlink(lock);
    return rmdir(folder);
}

void fake_utgard_enable_profiling(struct fake_utgard *fake)
{
    fake->profiling = true;
    tracepoints_define(fake->tracepoints, TIMELINE,
                       "unsigned int event_id; unsigned int d0; unsigned int d1; "
                       "unsigned int d2; unsigned int d3; unsigned int d4");
}

void fake_utgard_start(struct fake_utgard *fake)
{
    rig_start(fake->rig, &utgard_counters_collector, &utgard_memory_collector,
              &utgard_jobs_collector, NULL);
}

static void fire(struct fake_utgard *fake, int cpu, uint32_t id, uint32_t d0, uint32_t d1,
                 uint32_t d2)
{
    if (fake->profiling)
        tracepoints_fire(fake->tracepoints, cpu, 0, TIMELINE, "event_id=%u d0=%u d1=%u d2=%u", id,
                         d0, d1, d2);
}

/* An interrupt handler's start shares the tracepoint, and the simulated filter lets it pass. */
static void fire_stop(struct fake_utgard *fake, uint32_t channel, const int selected[2], int64_t ns)
{
    fire(fake, 0, 0x01000004, 0, 0, 0);
    fire(fake, 0, 0x02000000 | channel << 16,
         (uint32_t)(to_seconds(ns) * fake_event_rate(selected[0])),
         (uint32_t)(to_seconds(ns) * fake_event_rate(selected[1])),
         (uint32_t)selected[0] | (uint32_t)selected[1] << 8);
}

static void next_phase(struct fake_utgard *fake)
{
    advance(fake);
    if (fake->phase == FRAME_WAITS) {
        for (unsigned i = 0; i < 4; i++)
            fake->job_selection[i / 2][i % 2] =
                fake->app_selects
                    ? 5
                    : (int)strtol(rig_contents(fake->rig, job_switches[i / 2][i % 2]), NULL, 10);
        fire(fake, 0, 0x01010000, UTGARD_APP_PID, UTGARD_APP_PID + 1, 0);
        fake->phase = FRAME_VERTEX;
    } else if (fake->phase == FRAME_VERTEX) {
        fire_stop(fake, 1, fake->job_selection[0], fake->workload.vertex_ns);
        fire(fake, 1, 0x01050000, UTGARD_APP_PID, UTGARD_APP_PID + 1, 0);
        fire(fake, 1, 0x01060000, UTGARD_APP_PID, UTGARD_APP_PID + 1, 0);
        fake->phase = FRAME_FRAGMENT;
    } else {
        fire_stop(fake, 5, fake->job_selection[1], fake->workload.fragment_ns);
        fire_stop(fake, 6, fake->job_selection[1], fake->workload.fragment_ns);
        fake->phase = FRAME_WAITS;
        fake->idle_since_ns = fake->rig->now_ns;
        fake->frame_ns += fake->workload.period_ns;
        fake->frames++;
    }
}

static int64_t next_phase_ns(const struct fake_utgard *fake)
{
    if (!fake->workload.period_ns)
        return INT64_MAX;
    return fake->frame_ns + (fake->phase != FRAME_WAITS ? fake->workload.vertex_ns : 0) +
           (fake->phase == FRAME_FRAGMENT ? fake->workload.fragment_ns : 0);
}

void fake_utgard_run(struct fake_utgard *fake, int64_t ns)
{
    struct rig *rig = fake->rig;
    int64_t end_ns = rig->now_ns + ns;

    while (next_phase_ns(fake) <= end_ns) {
        rig_run(rig, next_phase_ns(fake) - rig->now_ns);
        next_phase(fake);
    }
    rig_run(rig, end_ns - rig->now_ns);
    advance(fake);
}

void fake_utgard_load(struct fake_utgard *fake, struct utgard_workload workload)
{
    while (fake->phase != FRAME_WAITS)
        fake_utgard_run(fake, next_phase_ns(fake) - fake->rig->now_ns);
    fake->workload = workload;
    fake->frame_ns = fake->rig->now_ns;
}
