#include "exporter/core/app_groups.h"

#include <string.h>

#include "common/clock.h"
#include "common/text.h"

#define OTHER "other"
/* How long the totals of a group stay after its last process, if nobody needs its place. */
#define EXPIRY_NS (600 * SECOND)
/* A group that is not outweighed keeps its place after death for Prometheus's default interval. */
#define LAST_SCRAPE_NS (60 * SECOND)
/* Every new name is a new series in the database, so places change hands slowly. */
#define SWAP_PAUSE_NS (5 * SECOND)
#define LEAST_LEAD 0.002

void app_groups_init(struct app_groups *groups)
{
    *groups = (struct app_groups){
        .other = {.app = OTHER, .service = OTHER},
        .limit = MAX_SHOWN_GROUPS,
    };
}

static bool same_names(const struct app_group *a, const struct app_group *b)
{
    return strcmp(a->app, b->app) == 0 && strcmp(a->service, b->service) == 0;
}

static void add_use(struct app_use *sum, const struct app_use *use)
{
    sum->engines |= use->engines;
    for (unsigned engine = 0; engine < ENGINE_COUNT; engine++)
        sum->busy_seconds[engine] += use->busy_seconds[engine];
    sum->cpu_seconds += use->cpu_seconds;
    sum->memory_bytes += use->memory_bytes;
    sum->has_cpu |= use->has_cpu;
    sum->has_memory |= use->has_memory;
    sum->alive |= use->alive;
    sum->weight += use->weight;
}

static void show(struct app_group *place, const struct app_group *names, int64_t elapsed_ns)
{
    *place = *names;
    place->use = (struct app_use){0};
    place->shown_ns = place->alive_ns = elapsed_ns;
}

static struct app_group *find_place(struct app_groups *groups, const struct app_group *names,
                                    int64_t elapsed_ns)
{
    for (unsigned i = 0; i < groups->count; i++)
        if (same_names(&groups->shown[i], names))
            return &groups->shown[i];
    if (groups->count >= groups->limit || same_names(names, &groups->other))
        return &groups->other;
    show(&groups->shown[groups->count], names, elapsed_ns);
    return &groups->shown[groups->count++];
}

void app_groups_add(struct app_groups *groups, const struct process *process,
                    const struct app_use *use, int64_t elapsed_ns)
{
    struct app_group entry = {.use = *use}, *challenger = &groups->challenger;

    text_repair(entry.app, sizeof(entry.app), process->app);
    text_repair(entry.service, sizeof(entry.service), process->service);
    struct app_group *place = find_place(groups, &entry, elapsed_ns);
    add_use(&place->use, use);
    place->alive_ns = elapsed_ns;
    if (place != &groups->other)
        return;
    groups->other_exists = true;
    if (same_names(&entry, &groups->other))
        return;
    if (same_names(&entry, challenger))
        add_use(&challenger->use, use);
    else if (!challenger->use.alive || use->weight > challenger->use.weight)
        *challenger = entry;
}

static void report_group(const struct app_group *group, struct report *report, bool timed)
{
    const struct app_use *use = &group->use;

    for (unsigned engine = 0; engine < ENGINE_COUNT; engine++)
        if ((use->engines & ENGINE_BIT(engine)) && (timed || !use->alive))
            report_increase(report, METRIC_APP_BUSY,
                            LABELS(group->app, group->service, engine_names[engine]),
                            use->busy_seconds[engine]);
    if (use->has_memory)
        report_level(report, METRIC_APP_MEMORY, LABELS(group->app, group->service),
                     use->memory_bytes);
    if (use->has_cpu)
        report_increase(report, METRIC_APP_CPU, LABELS(group->app, group->service),
                        use->cpu_seconds);
}

/* The longest dead, or else the lightest. */
static struct app_group *weakest(struct app_groups *groups)
{
    struct app_group *found = &groups->shown[0];

    for (unsigned i = 1; i < groups->count; i++) {
        struct app_group *group = &groups->shown[i];

        if (group->alive_ns != found->alive_ns ? group->alive_ns < found->alive_ns
                                               : group->use.weight < found->use.weight)
            found = group;
    }
    return found;
}

static void admit_challenger(struct app_groups *groups, int64_t elapsed_ns)
{
    if (!groups->challenger.use.alive || groups->count == 0 || elapsed_ns < groups->next_swap_ns)
        return;
    struct app_group *loser = weakest(groups);
    bool outweighed = groups->challenger.use.weight > 2 * loser->use.weight + LEAST_LEAD &&
                      elapsed_ns - loser->shown_ns >= SWAP_PAUSE_NS;
    if (outweighed || elapsed_ns - loser->alive_ns >= LAST_SCRAPE_NS) {
        show(loser, &groups->challenger, elapsed_ns);
        groups->next_swap_ns = elapsed_ns + SWAP_PAUSE_NS;
    }
}

/* Which totals a group has is remembered, so that they are served after it has died. */
static void start_again(struct app_group *group)
{
    group->use = (struct app_use){.engines = group->use.engines, .has_cpu = group->use.has_cpu};
}

void app_groups_report(struct app_groups *groups, struct report *report, bool timed,
                       int64_t elapsed_ns)
{
    unsigned kept = 0;

    for (unsigned i = 0; i < groups->count; i++)
        report_group(&groups->shown[i], report, timed);
    groups->other_exists &= elapsed_ns - groups->other.alive_ns < EXPIRY_NS;
    if (groups->other_exists)
        report_group(&groups->other, report, timed);
    admit_challenger(groups, elapsed_ns);

    for (unsigned i = 0; i < groups->count; i++) {
        start_again(&groups->shown[i]);
        if (elapsed_ns - groups->shown[i].alive_ns >= EXPIRY_NS || kept == groups->limit)
            continue;
        if (kept != i)
            groups->shown[kept] = groups->shown[i];
        kept++;
    }
    groups->count = kept;
    start_again(&groups->other);
    start_again(&groups->challenger);
}
