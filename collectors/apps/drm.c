/* Who uses a DRM device, and what fdinfo says of their time and memory. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "collectors/apps/profiling.h"
#include "collectors/apps/search.h"
#include "collectors/devfreq/runtime_pm.h"
#include "common/text.h"

/* Longer than xe's autosuspend delay of a second, so that our readings let it fall asleep. */
#define WAKING_READ_PAUSE (2500 * MILLISECOND)
/* However long the interval, so that no wrap of panthor's totals is missed. */
#define WRAPPING_READ_PERIOD (15 * SECOND)

struct apps {
    struct roster roster;
    struct search search;
    struct profiling profiling;
    struct client_usage *usages;
    unsigned usage_capacity;

    bool reading_wakes;
    struct runtime_pm power;
    bool gives_clock;
    bool gives_memory; /* as far as its clients have shown */
    unsigned engines;  /* likewise */

    bool started;
    int64_t sampled_ns, read_ns;
    double room[ENGINE_COUNT], carried[ENGINE_COUNT];
};

/* The sum over the clients. */
struct tally {
    unsigned timed, untimed;
    int error;
    bool time_is_whole;
    double busy[ENGINE_COUNT];
    double private_bytes, shared_bytes, current_hertz, top_hertz;
};

static int open_apps(void *state, const struct environment *env, struct report *report)
{
    struct apps *apps = state;
    struct roster *roster = &apps->roster;
    const struct gpu *gpu = env->gpu;
    char path[KERNEL_PATH_SIZE];

    if (strcmp(gpu->driver_name, "pvrsrvkm") == 0) {
        report_problem(report, PROBLEM_UNSUPPORTED,
                       "reading the fdinfo of PowerVR's vendor driver can crash the kernel");
        return -EOPNOTSUPP;
    }
    apps->reading_wakes = strcmp(gpu->driver_name, "xe") == 0;
    if (apps->reading_wakes)
        (void)runtime_pm_open(&apps->power, env->kernel, gpu->path);
    /* The Mali drivers only repeat devfreq's figures, and make them up where there is none. */
    apps->gives_clock =
        gpu->driver == GPU_OTHER_DRM &&
        kernel_resolve(env->kernel, path, sizeof(path), "%s/devfreq", gpu->path) < 0;
    profiling_open(&apps->profiling, env);
    if (apps->profiling.path[0]) {
        apps->gives_memory = true;
        apps->engines = gpu->driver == GPU_PANTHOR
                            ? ENGINE_BIT(ENGINE_ANY)
                            : ENGINE_BIT(ENGINE_FRAGMENT) | ENGINE_BIT(ENGINE_VERTEX_COMPUTE);
    }

    roster->kernel = env->kernel;
    roster->wraps = gpu->driver == GPU_PANTHOR;
    roster->time_always_on = gpu->driver == GPU_OTHER_DRM;
    roster->counting_ns = kernel_now(env->kernel);
    nodes_find(&roster->nodes, env->kernel, gpu);
    int error = search_open(&apps->search, roster, gpu);
    return error < 0 ? report_errno(report, error, "cannot search /proc") : 0;
}

/*
 * Which buffers are shared with whom is not told. Nearly all are windows, and the compositor has
 * every one of those, so the largest client's shared memory stands for all of it.
 */
static void add_up(struct apps *apps, struct tally *tally)
{
    *tally = (struct tally){.time_is_whole = true};
    for (unsigned i = 0; i < apps->roster.client_count; i++) {
        const struct client *client = &apps->roster.clients[i];

        if (client->error < 0) {
            tally->error = client->error;
            continue;
        }
        tally->timed += client->shows_time;
        tally->untimed += !client->shows_time;
        tally->time_is_whole &=
            !client->time.inexact && (client->shows_time || apps->roster.time_always_on);
        apps->engines |= client->time.engines;
        for (unsigned engine = 0; engine < ENGINE_COUNT; engine++)
            tally->busy[engine] += client->time.seconds[engine];
        if (client->memory_bytes >= 0) {
            apps->gives_memory = true;
            tally->private_bytes += client->memory_bytes - client->shared_bytes;
            tally->shared_bytes = GREATER(tally->shared_bytes, client->shared_bytes);
        }
        tally->current_hertz = GREATER(tally->current_hertz, client->current_hertz);
        tally->top_hertz = GREATER(tally->top_hertz, client->top_hertz);
    }
}

/*
 * A job is added when it ends, so a span can be given more than it holds. As much of that as the
 * span before had room for is real and is carried on. The rest is jobs that overlapped in a queue.
 */
static double fit_to_span(struct apps *apps, enum engine engine, double busy, double span)
{
    double offered = busy + apps->carried[engine], taken = LESSER(offered, span);

    apps->carried[engine] = LESSER(offered - taken, apps->room[engine]);
    apps->room[engine] = span - taken;
    return taken;
}

/* How far the engines overlap is not told, so the GPU is as busy as its busiest engine. */
static void report_gpu_time(struct apps *apps, const struct tally *tally, int64_t now_ns,
                            struct report *report)
{
    struct busy_span span = {.from_ns = apps->read_ns,
                             .to_ns = now_ns,
                             .engines = apps->engines & ~ENGINE_BIT(ENGINE_ANY)};

    for (enum engine engine = 0; engine < ENGINE_COUNT; engine++) {
        span.busy[engine] =
            fit_to_span(apps, engine, tally->busy[engine], to_seconds(now_ns - apps->read_ns));
        span.busy[ENGINE_ANY] = GREATER(span.busy[ENGINE_ANY], span.busy[engine]);
    }
    report_busy(report, BUSY_FDINFO, &span);
}

static void add_to_usage(struct client_usage *usage, const struct client *client, bool timed)
{
    usage->clients++;
    if (client->error < 0 || client->memory_bytes < 0)
        usage->memory_bytes = -1;
    else if (usage->memory_bytes >= 0)
        usage->memory_bytes += client->memory_bytes;
    if (!timed)
        return;
    usage->engines |= client->time.engines;
    for (unsigned engine = 0; engine < ENGINE_COUNT; engine++)
        usage->busy_seconds[engine] += client->time.seconds[engine];
}

static int gather_usages(struct apps *apps, bool timed)
{
    const struct roster *roster = &apps->roster;
    unsigned count = 0;

    if (apps->usage_capacity < roster->holder_capacity) {
        free(apps->usages);
        apps->usages = calloc(roster->holder_capacity, sizeof(*apps->usages));
        apps->usage_capacity = apps->usages ? roster->holder_capacity : 0;
        if (!apps->usages)
            return -ENOMEM;
    }
    for (unsigned i = 0; i < roster->holder_count; i++)
        apps->usages[i] = (struct client_usage){.process = roster->holders[i].process};
    for (unsigned i = 0; i < roster->client_count; i++)
        add_to_usage(&apps->usages[roster_holder(roster, roster->clients[i].pid) - roster->holders],
                     &roster->clients[i], timed);
    for (unsigned i = 0; i < roster->holder_count; i++)
        if (apps->usages[i].clients > 0 && count++ != i)
            apps->usages[count - 1] = apps->usages[i];
    return (int)count;
}

static int report_users(struct apps *apps, bool timed, bool sees_all, int64_t now_ns,
                        struct report *report)
{
    const struct roster *roster = &apps->roster;
    int count = gather_usages(apps, timed);
    /* Without ids, only the kernel's list tells a shared client from two. */
    bool count_by_list = apps->search.user_list && count > 0 && !roster->clients[0].has_id;

    if (count < 0)
        return count;
    for (int i = 0; i < count && (!sees_all || count_by_list); i++)
        apps->usages[i].clients = 0;
    if (sees_all && count_by_list)
        apps->usages[0].clients =
            roster->users.count - pids_occurrences(&roster->users, roster->own_pid);
    if (sees_all || count > 0)
        report_clients(report, CLIENTS_FROM_DRIVER, apps->usages, (unsigned)count,
                       apps->started ? to_seconds(now_ns - apps->sampled_ns) : 0);
    return 0;
}

/* False if the clients were left unread, to let the GPU sleep. */
static bool update_roster(struct apps *apps, int64_t now_ns)
{
    struct roster *roster = &apps->roster;
    bool read = !apps->reading_wakes || (now_ns - apps->read_ns >= WAKING_READ_PAUSE &&
                                         runtime_pm_state(&apps->power) != POWER_OFF);

    search_step(&apps->search, roster, roster_read(roster, read));
    roster_tidy(roster);
    return read;
}

static void report_fdinfo_clock(const struct tally *tally, struct report *report)
{
    if (tally->current_hertz > 0)
        report_level(report, METRIC_FREQUENCY, NO_LABELS, tally->current_hertz);
    if (tally->top_hertz > 0)
        report_level(report, METRIC_FREQUENCY_MAX, NO_LABELS, tally->top_hertz);
    if (tally->current_hertz > 0 && tally->top_hertz > 0)
        report_clock(report, tally->current_hertz, tally->top_hertz);
}

static int sample_apps(void *state, const struct environment *env, struct report *report)
{
    struct apps *apps = state;
    int64_t now_ns = kernel_now(env->kernel);
    bool read = !apps->started || update_roster(apps, now_ns);
    struct tally tally;

    add_up(apps, &tally);
    bool timed = profiling_check(&apps->profiling, env, report, tally.timed, tally.untimed);
    bool sees_all = search_sees_all(&apps->search, &apps->roster, report);
    if (tally.error < 0)
        (void)report_errno(report, tally.error, "cannot read a client's fdinfo");

    bool whole = sees_all && tally.error == 0;
    if (whole && apps->gives_memory)
        report_level(report, METRIC_MEMORY, NO_LABELS, tally.private_bytes + tally.shared_bytes);
    if (whole && read && timed && tally.time_is_whole && apps->engines && apps->started)
        report_gpu_time(apps, &tally, now_ns, report);
    if (apps->gives_clock)
        report_fdinfo_clock(&tally, report);
    if (apps->roster.wraps)
        report_sample_within(report, WRAPPING_READ_PERIOD);
    int error = report_users(apps, timed, sees_all, now_ns, report);
    apps->started = true;
    apps->sampled_ns = now_ns;
    if (read)
        apps->read_ns = now_ns;
    return error;
}

static void close_apps(void *state, const struct environment *env)
{
    struct apps *apps = state;

    (void)env;
    profiling_close(&apps->profiling);
    runtime_pm_close(&apps->power);
    search_close(&apps->search);
    roster_free(&apps->roster);
    free(apps->usages);
}

extern const struct collector drm_apps_collector;
const struct collector drm_apps_collector = {
    .id = COLLECTOR_APPS,
    .drivers = GPU_PANFROST | GPU_PANTHOR | GPU_LIMA | GPU_OTHER_DRM,
    /* Time is added when a job ends, so shorter spans would be mostly noise. */
    .min_period_ns = SECOND,
    .state_size = sizeof(struct apps),
    .open = open_apps,
    .sample = sample_apps,
    .close = close_apps,
};
