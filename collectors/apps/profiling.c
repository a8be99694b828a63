#include "collectors/apps/profiling.h"

#include <errno.h>
#include <string.h>

#include "collectors/apps/nodes.h"
#include "common/text.h"

#define CHECK_PERIOD (5 * SECOND)
#define SEARCH_PERIOD (60 * SECOND)

/* panthor's is a mask of cycles (1) and time (2). Other monitors expect both. */
#define PANTHOR_TIME_BIT 2
#define PANTHOR_WANTED "3"

static bool is_on(const struct profiling *profiling, struct kernel *kernel)
{
    int64_t value;

    return kernel_read_number(kernel, &value, "%s", profiling->path) == 0 &&
           (value & profiling->time_bit);
}

/* The old hold is let go last, so that the switch is not put back in between. */
static void set(struct profiling *profiling, const struct environment *env)
{
    struct kernel_switch *old = profiling->held;

    profiling->held = NULL;
    profiling->error =
        switch_acquire(env, profiling->path, "0", profiling->wanted, &profiling->held);
    switch_release(&old);
    profiling->on = is_on(profiling, env->kernel);
    profiling->check_ns = kernel_now(env->kernel) + CHECK_PERIOD;
}

void profiling_open(struct profiling *profiling, const struct environment *env)
{
    const struct gpu *gpu = env->gpu;
    bool panthor = gpu->driver == GPU_PANTHOR;

    if (!panthor && gpu->driver != GPU_PANFROST)
        return;
    profiling->wanted = panthor ? PANTHOR_WANTED : "1";
    profiling->time_bit = panthor ? PANTHOR_TIME_BIT : 1;
    text_format(profiling->path, sizeof(profiling->path), "%s/profiling", gpu->path);
    bool found = kernel_find(env->kernel, "%s", profiling->path) == 0;
    profiling->check_ns = kernel_now(env->kernel) + SEARCH_PERIOD;
    profiling->keys_freeze = !found && !panthor;
    if (profiling->keys_freeze) {
        /* Linux 6.7 to 6.9 */
        debugfs_path(gpu, "profile", profiling->path);
        found = kernel_find(env->kernel, "%s", profiling->path) == 0;
    }
    if (found)
        set(profiling, env);
    else
        profiling->path[0] = '\0';
}

bool profiling_check(struct profiling *profiling, const struct environment *env,
                     struct report *report, unsigned timed, unsigned untimed)
{
    /* The clients show that there is a switch, so the look for it may have failed only once. */
    if (!profiling->path[0] && profiling->wanted &&
        (profiling->keys_freeze ? timed : untimed) > 0 &&
        kernel_now(env->kernel) >= profiling->check_ns)
        profiling_open(profiling, env);
    if (!profiling->path[0] && profiling->keys_freeze && timed > 0)
        report_problem(report, PROBLEM_PROFILING_OFF,
                       "this kernel has panfrost's switch in debugfs, which cannot be read");
    if (!profiling->path[0])
        return !profiling->keys_freeze;
    int64_t now_ns = kernel_now(env->kernel);
    bool due = now_ns >= profiling->check_ns, was_on = profiling->on;

    if (timed > 0 && !profiling->keys_freeze) {
        profiling->on = true;
    } else if (due || timed > 0 || (untimed > 0 && was_on)) {
        profiling->on = is_on(profiling, env->kernel);
        bool went_off = was_on && !profiling->on;
        was_on &= profiling->on;
        if (due)
            profiling->check_ns = now_ns + CHECK_PERIOD;
        if (went_off || (due && !profiling->on))
            set(profiling, env);
    }
    /* Doctor changes nothing, and a switch that the service would set is no problem. */
    if (env->look_only)
        report_level(report, METRIC_PROFILING_SWITCH, NO_LABELS, 1);
    if (!profiling->on && profiling->error < 0)
        report_problem(report, PROBLEM_PROFILING_OFF, "cannot set %s to %s: %s", profiling->path,
                       profiling->wanted,
                       profiling->error == -EBUSY ? "another program has set it otherwise"
                                                  : strerror(-profiling->error));
    return was_on;
}

void profiling_close(struct profiling *profiling)
{
    switch_release(&profiling->held);
}
