#include "collectors/apps/engine_time.h"

#include <string.h>

#include "common/clock.h"

/* A client's queues run side by side, and a long job is added whole when it ends. */
#define MOST_QUEUES 8
#define LONGEST_JOB_SECONDS 10
/* The shortest wrap below is 18.4 s, so in a longer time one could pass unseen. */
#define LONGEST_WRAPPING_SPAN (18 * SECOND)

/*
 * panthor multiplies ticks of the Arm system timer by 10^9 in 64 bits and then divides by the
 * timer's rate, which nothing tells us. The wraps of the usual rates lie far enough apart that the
 * last value before one shows which it was. Returns a negative time if none fits.
 */
static double seconds_across_wrap(uint64_t before, uint64_t after, double most)
{
    static const uint64_t hertz[] = {1000000000, 100000000, 50000000, 26000000,
                                     25000000,   24000000,  19200000, 13000000};

    for (size_t i = 0; i < COUNT_OF(hertz); i++) {
        uint64_t modulus = UINT64_MAX / hertz[i] + 1;

        if (before < modulus) {
            double seconds = to_seconds((int64_t)(modulus - before + after));

            return seconds <= most ? seconds : -1;
        }
    }
    return -1;
}

static double if_possible(double seconds, const struct engine_rules *rules)
{
    return seconds <= MOST_QUEUES * to_seconds(rules->elapsed_ns) + LONGEST_JOB_SECONDS ? seconds
                                                                                        : -1;
}

/* Negative if it is not known. */
static double time_gained(const struct engine_total *last, struct engine_total *now,
                          const struct engine_rules *rules)
{
    double most = MOST_QUEUES * to_seconds(rules->elapsed_ns);

    if (rules->wraps && rules->elapsed_ns > LONGEST_WRAPPING_SPAN && now->busy != last->busy)
        return -1;
    if (now->busy >= last->busy)
        return if_possible((double)(now->busy - last->busy) / (double)SECOND, rules);
    if (rules->wraps && last->busy - now->busy > SECOND)
        return seconds_across_wrap(last->busy, now->busy, most);
    /* A total may step back, and is then held until it has caught up. After a fall it is new. */
    if (last->busy - now->busy > LONGEST_JOB_SECONDS * SECOND)
        return -1;
    now->busy = last->busy;
    return 0;
}

static double cycles_gained(const struct engine_total *last, struct engine_total *now,
                            const struct engine_rules *rules)
{
    if (now->clock <= last->clock)
        return -1;
    uint64_t passed = now->clock - last->clock;
    /* As with time, a step back is held and a fall is a new start. */
    if (now->busy < last->busy && last->busy - now->busy > passed)
        return -1;
    now->busy = GREATER(now->busy, last->busy);
    return if_possible(
        (double)(now->busy - last->busy) / (double)passed * to_seconds(rules->elapsed_ns), rules);
}

static const struct engine_total *find_total(const struct engine_totals *totals, const char *name)
{
    for (unsigned i = 0; i < totals->count; i++)
        if (strcmp(totals->totals[i].name, name) == 0)
            return &totals->totals[i];
    return NULL;
}

static double seconds_gained(const struct engine_total *last, const struct fdinfo_engine *engine,
                             struct engine_total *now, const struct engine_rules *rules)
{
    if (last)
        return engine->has_time ? time_gained(last, now, rules) : cycles_gained(last, now, rules);
    /* More than can have been done in the time shows that it was running before. */
    double seconds = (double)now->busy / (double)SECOND;
    bool fits = seconds <= 2 * (double)engine->capacity * to_seconds(rules->elapsed_ns);
    return rules->from_zero && engine->has_time && fits ? seconds : -1;
}

void engine_time_advance(struct engine_totals *totals, const struct fdinfo *info,
                         const struct engine_rules *rules, struct engine_time *time)
{
    struct engine_totals next = {0};

    *time = (struct engine_time){0};
    for (unsigned i = 0; i < info->engine_count; i++) {
        const struct fdinfo_engine *engine = &info->engines[i];
        enum engine kind = fdinfo_engine_kind(engine->name);

        if (kind == ENGINE_COUNT || (!engine->has_time && !engine->has_cycles))
            continue;
        struct engine_total *now = &next.totals[next.count++];
        memcpy(now->name, engine->name, sizeof(now->name));
        now->busy = engine->has_time ? engine->time_ns : engine->cycles;
        now->clock = engine->total_cycles;
        double seconds = seconds_gained(find_total(totals, now->name), engine, now, rules);
        time->inexact |= seconds < 0;
        time->engines |= ENGINE_BIT(kind);
        time->seconds[kind] = GREATER(time->seconds[kind], seconds / (double)engine->capacity);
    }
    /* A driver that leaves out a total of zero may do so again; it must not count twice then. */
    for (unsigned i = 0; rules->from_zero && i < totals->count; i++)
        if (next.count < FDINFO_MAX_ENGINES && !find_total(&next, totals->totals[i].name))
            next.totals[next.count++] = totals->totals[i];
    *totals = next;
}
