#include "collectors/devfreq/residency.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "common/text.h"

/* With more, trans_stat outgrows a page, and old kernels then write past it. */
#define MAX_SAFE_STATES 18
/* How far trans_stat and runtime PM disagree through ticks, and from being read in turn. */
#define ACCOUNTING_SLACK_SECONDS 0.05
/* A 32-bit count that fell has wrapped if that takes fewer steps than this. */
#define MAX_WRAPPED_TRANSITIONS (1U << 20)

void residency_open(struct residency *residency, struct kernel *kernel, const char *folder)
{
    *residency = (struct residency){0};
    attribute_init(&residency->file, kernel, folder, "trans_stat");
}

void residency_close(struct residency *residency)
{
    attribute_close(&residency->file);
}

void residency_note_power(struct residency *residency, const struct power_span *power)
{
    residency->powered_ns += power->powered_ns;
    residency->asleep = power->state == POWER_OFF;
    residency->slept |= residency->asleep || (power->powered_ns && !power->on_throughout);
}

static bool same_clocks(const struct trans_stat *a, const struct trans_stat *b)
{
    if (a->count != b->count || a->has_transitions != b->has_transitions)
        return false;
    for (unsigned i = 0; i < a->count; i++)
        if (a->rows[i].hertz != b->rows[i].hertz)
            return false;
    return true;
}

/* False if someone has reset the statistics. Old kernels wrap each time at 32 bits. */
static bool subtract(struct residency *residency, const struct trans_stat *now, int64_t elapsed_ns)
{
    const struct trans_stat *before = &residency->totals;

    residency->transitions = now->transitions - before->transitions;
    if (now->transitions < before->transitions && residency->transitions > MAX_WRAPPED_TRANSITIONS)
        return false;
    for (unsigned i = 0; i < now->count; i++) {
        uint64_t from = before->rows[i].milliseconds, to = now->rows[i].milliseconds;
        uint64_t increase = to >= from ? to - from : (uint32_t)(to - from);

        if (to < from &&
            (from > UINT32_MAX || !increase_fits((int64_t)increase * MILLISECOND, elapsed_ns)))
            return false;
        /* Only sleep can be added late, and that is taken out again. */
        if (!residency->slept &&
            !increase_fits((int64_t)LESSER(increase, UINT32_MAX) * MILLISECOND, elapsed_ns))
            return false;
        residency->seconds[i] = (double)increase / 1000;
    }
    return true;
}

static double total_seconds(const struct residency *residency)
{
    double sum = 0;

    for (unsigned i = 0; i < residency->totals.count; i++)
        sum += residency->seconds[i];
    return sum;
}

/*
 * The kernel counts sleep too under a governor that does not poll, and when a limit changes during
 * it. That time has gone to the clock at which the device slept, which is then the longest.
 */
static void leave_out_sleep(struct residency *residency)
{
    double excess = total_seconds(residency) - to_seconds(residency->powered_ns);

    if (!residency->slept || (residency->powered_ns > 0 && excess <= ACCOUNTING_SLACK_SECONDS))
        return;
    for (unsigned round = 0; round < residency->totals.count && excess > 0; round++) {
        double *longest = residency->seconds;

        for (unsigned i = 1; i < residency->totals.count; i++)
            if (residency->seconds[i] > *longest)
                longest = &residency->seconds[i];
        double taken = LESSER(*longest, excess);
        *longest -= taken;
        excess -= taken;
    }
}

static void add_nothing(struct residency *residency)
{
    memset(residency->seconds, 0, sizeof(residency->seconds));
    residency->transitions = 0;
}

static void advance(struct residency *residency, const struct trans_stat *now, int64_t now_ns)
{
    if (!residency->has_baseline || !same_clocks(&residency->totals, now)) {
        for (unsigned i = 0; i < now->count; i++)
            (void)text_format(residency->labels[i], sizeof(residency->labels[i]), "%" PRIu64,
                              now->rows[i].hertz);
    } else if (subtract(residency, now, now_ns - residency->read_ns)) {
        leave_out_sleep(residency);
    } else {
        add_nothing(residency);
    }
    residency->has_baseline = true;
    residency->totals = *now;
    residency->read_ns = now_ns;
    residency->powered_ns = 0;
    residency->slept = residency->asleep;
}

/* A failure keeps the baseline, so that the next good reading makes up for it. */
static void read_totals(struct residency *residency, struct device_clock *clock)
{
    struct attribute *file = &residency->file;
    char text[ATTRIBUTE_SIZE];
    struct trans_stat now = {0};

    if (attribute_read(file, text, sizeof(text)))
        file->error = parse_trans_stat(text, &now);
    if (file->error == -EFBIG || file->error == -EOVERFLOW)
        clock->states = MAX_SAFE_STATES + 1;
    if (file->error)
        return;
    advance(residency, &now, source_time(file->source));
    clock->states = GREATER(clock->states, now.count);
    for (unsigned i = 0; i < now.count; i++)
        clock->top_hertz = GREATER(clock->top_hertz, (double)now.rows[i].hertz);
}

bool residency_update(struct residency *residency, struct device_clock *clock, bool unchanged,
                      struct report *report)
{
    const char *folder = residency->file.folder;

    add_nothing(residency);
    if (clock->top_hertz == 0 || clock->states > MAX_SAFE_STATES) {
        report_problem(report, PROBLEM_NO_RESIDENCY,
                       "%s/trans_stat is safe to read only with a table of 1 to %d clocks", folder,
                       MAX_SAFE_STATES);
        return false;
    }
    if (!unchanged || !residency->has_baseline || residency->file.error)
        read_totals(residency, clock);
    if (!attribute_check(&residency->file, report))
        return false;
    if (residency->totals.count == 0)
        report_problem(report, PROBLEM_NO_RESIDENCY, "%s/trans_stat has no table", folder);
    return residency->totals.count > 0;
}

double residency_mean_hertz(const struct residency *residency)
{
    double seconds = total_seconds(residency), cycles = 0;

    for (unsigned i = 0; i < residency->totals.count; i++)
        cycles += residency->seconds[i] * (double)residency->totals.rows[i].hertz;
    return seconds > 0 ? cycles / seconds : 0;
}
