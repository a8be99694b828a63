/*
 * Time is cut into slots, and each has one look at a random instant, so that every instant is as
 * likely to be seen as any other, whatever the workload's period. A look at a GPU that is powered
 * off counts as idle, and leaves the driver alone. Once it has stayed off the looks end, and the
 * kernel's powered time tells how much of the time before the next one we know nothing about.
 */
#include "collectors/utgard/sampler.h"

#include <errno.h>
#include <stdlib.h>

#include "collectors/devfreq/runtime_pm.h"
#include "collectors/utgard/jitter.h"
#include "collectors/utgard/parse.h"

#define PATH UTGARD_DEBUGFS "/state_dump"
/* No second touches more than 20 slots. The driver writes its state with interrupts off. */
#define SLOT (53 * MILLISECOND)
/* How long a GPU is watched after it was last powered. */
#define SHORT_LINGER (2 * SECOND)
/* The same if its last sleep was shorter than this, or we would miss the start of every burst. */
#define LONG_LINGER (20 * SECOND)

/* The stretch that is not reported yet. */
struct tally {
    int64_t from_ns, watched_ns, unseen_ns;
    unsigned looks, working[ENGINE_COUNT];
};

struct sampler {
    const struct environment *env;
    struct source *file;
    struct runtime_pm power;
    bool watching;
    int64_t look_ns; /* the next */
    int64_t sampled_ns, powered_ns, linger_ns;
    struct tally tally;
    char text[16 * 1024];
};

static int64_t look_in(int64_t slot)
{
    return slot * SLOT + jitter(slot, SLOT);
}

static void plan_look(struct sampler *sampler, int64_t now_ns)
{
    sampler->look_ns = look_in(now_ns / SLOT + 1);
}

int sampler_open(const struct environment *env, struct report *report, struct sampler **sampler)
{
    struct sampler *made = *sampler = calloc(1, sizeof(*made));

    if (!made)
        return -ENOMEM;
    int error = source_open(env->kernel, &made->file, SOURCE_ATTRIBUTE, PATH);
    if (error < 0)
        return report_errno(report, error, PATH);
    source_set_scrubber(made->file, utgard_scrub_state, NULL);
    /* Without runtime PM the GPU counts as powered. */
    (void)runtime_pm_open(&made->power, env->kernel, env->gpu->path);
    made->env = env;
    made->watching = true;
    made->linger_ns = SHORT_LINGER;
    made->tally.from_ns = made->sampled_ns = made->powered_ns = kernel_now(env->kernel);
    made->look_ns = made->sampled_ns;
    return 0;
}

void sampler_close(struct sampler *sampler)
{
    if (!sampler)
        return;
    source_close(&sampler->file);
    runtime_pm_close(&sampler->power);
    free(sampler);
}

static void note_powered(struct sampler *sampler, int64_t now_ns)
{
    int64_t slept_ns = now_ns - sampler->powered_ns;

    if (slept_ns > SHORT_LINGER)
        sampler->linger_ns = slept_ns < LONG_LINGER ? LONG_LINGER : SHORT_LINGER;
    sampler->powered_ns = now_ns;
}

static int look(struct sampler *sampler, int64_t now_ns)
{
    struct tally *tally = &sampler->tally;
    struct utgard_state state = {0};

    plan_look(sampler, now_ns);
    if (runtime_pm_state(&sampler->power) != POWER_OFF) {
        int error = (int)source_read(sampler->file, sampler->text, sizeof(sampler->text));

        if (error >= 0)
            error = utgard_parse_state(sampler->text, &state);
        if (error < 0)
            return error;
        note_powered(sampler, now_ns);
    }
    tally->looks++;
    tally->working[ENGINE_VERTEX] += state.vertex_working;
    tally->working[ENGINE_FRAGMENT] += state.fragment_working;
    tally->working[ENGINE_ANY] += state.vertex_working || state.fragment_working;
    return 0;
}

static int watch(struct sampler *sampler, int64_t now_ns)
{
    /* The looks that we were too late for say nothing about their slots. */
    int64_t missed_ns = GREATER(now_ns - GREATER(sampler->look_ns, sampler->sampled_ns) - SLOT, 0);
    struct power_span baseline;

    sampler->tally.unseen_ns += missed_ns;
    sampler->tally.watched_ns += now_ns - sampler->sampled_ns - missed_ns;
    if (now_ns < sampler->look_ns)
        return 0;
    int error = look(sampler, now_ns);
    if (error == 0 && now_ns - sampler->powered_ns > sampler->linger_ns &&
        runtime_pm_read(&sampler->power, &baseline) == 0)
        sampler->watching = baseline.state != POWER_OFF;
    return error;
}

static void wait_for_wake(struct sampler *sampler, int64_t now_ns)
{
    int64_t elapsed_ns = now_ns - sampler->sampled_ns;
    struct power_span power;

    (void)runtime_pm_read(&sampler->power, &power);
    if (power.off_throughout)
        return;
    sampler->tally.unseen_ns += power.measured ? LESSER(power.powered_ns, elapsed_ns) : elapsed_ns;
    sampler->watching = true;
    note_powered(sampler, now_ns);
    plan_look(sampler, now_ns);
}

static void report_tally(struct sampler *sampler, int64_t now_ns, struct report *report)
{
    struct tally *tally = &sampler->tally;
    struct busy_span span = {
        .from_ns = tally->from_ns + tally->unseen_ns,
        .to_ns = now_ns,
        .engines = ENGINE_BIT(ENGINE_VERTEX) | ENGINE_BIT(ENGINE_FRAGMENT),
    };

    /* An interval can be shorter than a slot. */
    if (tally->watched_ns > 0 && !tally->looks)
        return;
    for (unsigned engine = 0; tally->looks && engine < ENGINE_COUNT; engine++)
        span.busy[engine] = to_seconds(tally->watched_ns) * tally->working[engine] / tally->looks;
    report_busy(report, BUSY_SAMPLING, &span);
    *tally = (struct tally){.from_ns = now_ns};
}

int sampler_sample(struct sampler *sampler, struct report *report)
{
    struct kernel *kernel = sampler->env->kernel;
    int64_t now_ns = kernel_now(kernel);
    int error = 0;

    if (sampler->watching)
        error = watch(sampler, now_ns);
    else
        wait_for_wake(sampler, now_ns);
    if (error < 0)
        return report_errno(report, error, PATH);
    sampler->sampled_ns = now_ns;
    if (report_is_published(report))
        report_tally(sampler, now_ns, report);
    if (sampler->watching)
        report_sample_after(report, GREATER(sampler->look_ns - kernel_now(kernel), 1));
    else
        report_sample_within(report, SECOND);
    return 0;
}
