/*
 * Job events of kbase on a job manager. A start tells that a job was put into a slot, which runs
 * one and holds the next. A stop names only the slot, so jobs are followed by their order.
 */
#include <errno.h>
#include <limits.h>

#include "collectors/apps/process.h"
#include "collectors/devfreq/runtime_pm.h"
#include "collectors/jobs/tracker.h"
#include "common/text.h"

#define EVENT_NAME "mali/mali_job_slots_event"
#define RING_SIZE ((size_t)128 * 1024)
/* By default the driver resets the GPU when a job has had 5.5 s. */
#define LONGEST_JOB (6 * SECOND)
/* Events from one interrupt are this close. */
#define SAME_INTERRUPT MILLISECOND
/* From this architecture on, firmware schedules the work. The event is listed, but never fires. */
#define FIRST_FIRMWARE_ARCHITECTURE 10

enum {
    EVENT_START = 1,
    EVENT_STOP = 2,
    EVENT_SOFT_STOP = 3,
    SLOT_DEPTH = 2,
};

static const enum engine slot_engines[] = {ENGINE_FRAGMENT, ENGINE_VERTEX_COMPUTE, ENGINE_COMPUTE};

struct atom {
    int pid;
    uint64_t id;
    bool waited; /* behind another, from where it may have been taken out */
};

struct slot {
    struct job_key key; /* the tracker knows only the job that runs */
    enum engine engine;
    unsigned count;
    struct atom atoms[SLOT_DEPTH];
    struct atom doubted; /* it waited, and the stop that seemed its own may have been another's */
    int64_t filled_ns, changed_ns, soft_stopped_ns;
};

struct slots {
    struct trace *trace;
    struct job_tracker *tracker;
    struct runtime_pm power;
    struct trace_event event;
    const struct trace_field *kind, *device, *pid, *atom;
    uint64_t device_number;
    struct slot slots[COUNT_OF(slot_engines)];
};

static void move_up(struct job_tracker *tracker, struct slot *slot, int64_t time_ns)
{
    slot->atoms[0] = slot->atoms[1];
    if (--slot->count > 0)
        job_started(tracker, slot->key, time_ns, slot->engine, slot->atoms[0].pid);
}

static bool same_atom(struct atom a, struct atom b)
{
    return a.pid == b.pid && a.id == b.id;
}

/*
 * The driver takes a waiting job out again without an event, to make way for a more urgent one.
 * That shows when the job is started once more, or when its place is given to another.
 */
static void on_start(struct job_tracker *tracker, struct slot *slot, struct atom atom,
                     int64_t time_ns)
{
    if (slot->count > 0 && same_atom(slot->atoms[slot->count - 1], atom))
        return;
    if (slot->count == SLOT_DEPTH) {
        job_preempted(tracker, slot->key, time_ns);
        move_up(tracker, slot, time_ns);
    } else if (slot->count > 0 && slot->doubted.waited && same_atom(slot->doubted, atom)) {
        job_tracker_forget(tracker, time_ns);
        slot->count = 0;
    }
    if (slot->count == 0 || slot->doubted.pid == atom.pid)
        slot->doubted = (struct atom){0};
    atom.waited = slot->count > 0;
    slot->atoms[slot->count++] = atom;
    if (slot->count == 1) {
        slot->filled_ns = time_ns;
        job_started(tracker, slot->key, time_ns, slot->engine, atom.pid);
    }
}

/* The oldest releases follow a soft stop with a stop. Any other stray one voids the time before. */
static void on_stop(struct job_tracker *tracker, struct slot *slot, int64_t time_ns)
{
    if (slot->count == SLOT_DEPTH && slot->atoms[0].waited &&
        slot->atoms[0].pid != slot->atoms[1].pid)
        slot->doubted = slot->atoms[0];
    if (slot->count > 0 || time_ns - slot->soft_stopped_ns > SAME_INTERRUPT)
        job_ended(tracker, slot->key, time_ns);
    if (slot->count > 0)
        move_up(tracker, slot, time_ns);
}

/* The job behind leaves the slot too, and both will be started again. */
static void on_soft_stop(struct job_tracker *tracker, struct slot *slot, int64_t time_ns)
{
    job_preempted(tracker, slot->key, time_ns);
    slot->count = 0;
    slot->soft_stopped_ns = time_ns;
}

static void on_record(void *context, const struct trace_record *record)
{
    struct slots *slots = context;
    uint64_t event = trace_number(record->data, slots->kind);
    uint64_t pid = trace_number(record->data, slots->pid);
    size_t index = event >> 16 & 0xff;

    if (index >= COUNT_OF(slots->slots) ||
        (slots->device && trace_number(record->data, slots->device) != slots->device_number))
        return;

    struct slot *slot = &slots->slots[index];
    struct atom atom = {.pid = pid <= INT_MAX ? (int)pid : 0,
                        .id = trace_number(record->data, slots->atom)};

    if (!job_is_running(slots->tracker, slot->key))
        slot->count = 0;
    slot->changed_ns = record->time_ns;
    if (event >> 24 == EVENT_START)
        on_start(slots->tracker, slot, atom, record->time_ns);
    else if (event >> 24 == EVENT_STOP)
        on_stop(slots->tracker, slot, record->time_ns);
    else if (event >> 24 == EVENT_SOFT_STOP)
        on_soft_stop(slots->tracker, slot, record->time_ns);
}

static int find_event(struct slots *slots, const struct environment *env, struct report *report)
{
    const struct trace_format *format = &slots->event.format;
    const char *number = text_after(text_basename(env->gpu->node), "mali");
    int error = trace_event_find(env->kernel, EVENT_NAME, &slots->event);

    if (error < 0)
        return trace_report_missing(report, error, EVENT_NAME);
    slots->kind = trace_format_field(format, "event_id");
    slots->device = trace_format_field(format, "gpu_id");
    slots->atom = trace_format_field(format, "job_id");
    /* The pids are the host's, and would name the wrong processes in a container. */
    slots->pid = process_is_confined(env->kernel) ? NULL : trace_format_field(format, "tgid");
    if (!slots->kind || !slots->atom || !number || !text_take_u64(&number, &slots->device_number))
        return trace_report_missing(report, -EBADMSG, EVENT_NAME);

    char path[KERNEL_PATH_SIZE];
    if (!slots->device &&
        kernel_resolve(env->kernel, path, sizeof(path), "/sys/class/misc/mali1") >= 0) {
        report_problem(report, PROBLEM_AMBIGUOUS, EVENT_NAME " has no gpu_id");
        return -ENOENT;
    }
    return 0;
}

static int open_slots(void *state, const struct environment *env, struct report *report)
{
    static const struct job_rules rules = {
        .engines = ENGINE_BIT(ENGINE_FRAGMENT) | ENGINE_BIT(ENGINE_VERTEX_COMPUTE),
        .longest_ns = LONGEST_JOB,
        .may_stay_silent = true,
    };
    struct slots *slots = state;
    char name[16];

    if ((uint32_t)env->gpu->identity.id >> 28 >= FIRST_FIRMWARE_ARCHITECTURE) {
        report_problem(report, PROBLEM_UNSUPPORTED, "kbase has no job events for this GPU");
        return -EOPNOTSUPP;
    }
    int error = find_event(slots, env, report);
    if (error < 0)
        return error;
    for (size_t i = 0; i < COUNT_OF(slots->slots); i++)
        slots->slots[i] = (struct slot){.key = {.low = i}, .engine = slot_engines[i]};
    (void)runtime_pm_open(&slots->power, env->kernel, env->gpu->path);
    (void)text_format(name, sizeof(name), "jobs%u", env->gpu->index);
    error = trace_open(env->kernel, report, name, &slots->event, 1, RING_SIZE, &slots->trace);
    return error < 0 ? error : job_tracker_new(env, &rules, &slots->tracker);
}

/* Whether a slot has seemed full since one time, and had no event since another. */
static bool seems_full(const struct slots *slots, int64_t since_ns, int64_t unchanged_ns)
{
    for (const struct slot *slot = slots->slots; slot < slots->slots + COUNT_OF(slots->slots);
         slot++)
        if (slot->count > 0 && slot->filled_ns < since_ns && slot->changed_ns < unchanged_ns &&
            job_is_running(slots->tracker, slot->key))
            return true;
    return false;
}

/* A job that left unnoticed keeps its slot one too full for good, until sleep gives it away. */
static int sample_slots(void *state, const struct environment *env, struct report *report)
{
    struct slots *slots = state;
    int64_t now_ns = kernel_now(env->kernel);
    bool asleep =
        seems_full(slots, now_ns - SECOND, now_ns) && runtime_pm_state(&slots->power) == POWER_OFF;
    int error = job_tracker_sample(slots->tracker, slots->trace, report, on_record, slots);

    if (asleep && seems_full(slots, now_ns, now_ns))
        job_tracker_forget(slots->tracker, now_ns);
    return error;
}

static void close_slots(void *state, const struct environment *env)
{
    struct slots *slots = state;

    (void)env;
    trace_close(&slots->trace);
    job_tracker_free(slots->tracker);
    runtime_pm_close(&slots->power);
}

extern const struct collector kbase_slots_collector;
const struct collector kbase_slots_collector = {
    .id = COLLECTOR_JOBS,
    .drivers = GPU_KBASE,
    .state_size = sizeof(struct slots),
    .open = open_slots,
    .sample = sample_slots,
    .close = close_slots,
};
