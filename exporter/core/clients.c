#include "exporter/core/clients.h"

#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/text.h"
#include "exporter/core/app_groups.h"

#define MAX_USERS 4096U
#define MAX_PROCESS_ROWS 64U
/* A source has stopped when it is silent for twice the time that it last covered, and this. */
#define SILENCE_NS (3 * SECOND)
#define WEIGHT_SECONDS 10.0
/* This much memory weighs as much as keeping the GPU busy. */
#define WEIGHT_BYTES 16e9
#define NO_SOURCE CLIENT_SOURCE_COUNT

/* What one source says of one process. Time adds up until it is published. */
struct sighting {
    bool present;
    unsigned engines;
    double busy_seconds[ENGINE_COUNT];
    double memory_bytes;
};

struct user {
    struct process process; /* cpu_seconds is the highest that any source has given */
    char pid[12];
    double cpu_increase;
    double busy_share, weight;
    double counted_from_jobs; /* since the driver last gave its time */
    struct sighting by[CLIENT_SOURCE_COUNT];
};

struct feed {
    int64_t silent_at_ns;
    bool times_now;   /* its latest report gave time */
    bool has_time;    /* so did one that is not yet published */
    bool can_time;    /* so did its latest report that had any user */
    unsigned clients; /* 0 if none or unknown */
    unsigned users;
};

struct clients {
    struct feed feeds[CLIENT_SOURCE_COUNT];
    struct user *users;
    unsigned count, capacity;
    int64_t reported_ns;
    struct app_groups groups;
};

struct clients *clients_new(void)
{
    struct clients *clients = calloc(1, sizeof(*clients));

    if (clients)
        app_groups_init(&clients->groups);
    return clients;
}

void clients_free(struct clients *clients)
{
    if (clients)
        free(clients->users);
    free(clients);
}

void clients_set_gpu_count(struct clients *clients, unsigned gpu_count)
{
    unsigned with_other = (MAX_SHOWN_GROUPS + 1) / GREATER(gpu_count, 1);

    clients->groups.limit = GREATER(with_other, 2) - 1;
}

void clients_rebase(struct clients *clients)
{
    for (unsigned i = 0; i < clients->count; i++) {
        clients->users[i].process.cpu_seconds = -1;
        clients->users[i].counted_from_jobs = 0;
    }
}

static struct user *add_user(struct clients *clients, const struct process *process)
{
    if (clients->count == clients->capacity) {
        unsigned capacity = GREATER(2 * clients->capacity, 8);
        struct user *users =
            capacity <= MAX_USERS ? realloc(clients->users, capacity * sizeof(*users)) : NULL;

        if (!users)
            return NULL;
        clients->users = users;
        clients->capacity = capacity;
    }
    struct user *user = &clients->users[clients->count++];
    *user = (struct user){.process = *process};
    if (process->pid > 0)
        text_format(user->pid, sizeof(user->pid), "%d", process->pid);
    return user;
}

/* A process that was gone before its start time could be read is known by its name. */
static bool same_process(const struct process *a, const struct process *b)
{
    if (a->pid != b->pid)
        return false;
    return a->start_ticks && b->start_ticks ? a->start_ticks == b->start_ticks
                                            : strcmp(a->app, b->app) == 0;
}

/* Sources keep their order, so the search starts after the last find. */
static struct user *find_user(struct clients *clients, const struct process *process,
                              unsigned *next)
{
    for (unsigned tried = 0; tried < clients->count; tried++) {
        if (*next >= clients->count)
            *next = 0;
        struct user *user = &clients->users[(*next)++];
        if (same_process(&user->process, process))
            return user;
    }
    return add_user(clients, process);
}

static void take_usage(struct user *user, enum client_source source,
                       const struct client_usage *usage)
{
    struct sighting *sighting = &user->by[source];
    double cpu_before = user->process.cpu_seconds;

    if (cpu_before >= 0 && usage->process.cpu_seconds > cpu_before)
        user->cpu_increase += usage->process.cpu_seconds - cpu_before;
    /* Where sources disagree on a name that has changed, the driver's decides. */
    if (source == CLIENTS_FROM_DRIVER || !user->by[CLIENTS_FROM_DRIVER].present)
        user->process = usage->process;
    user->process.cpu_seconds = GREATER(cpu_before, usage->process.cpu_seconds);

    if (!sighting->present || sighting->memory_bytes < 0)
        sighting->memory_bytes = usage->memory_bytes;
    else if (usage->memory_bytes > 0)
        sighting->memory_bytes += usage->memory_bytes;
    sighting->present = true;
    sighting->engines |= usage->engines;
    for (unsigned engine = 0; engine < ENGINE_COUNT; engine++)
        if ((usage->engines & ENGINE_BIT(engine)) && usage->busy_seconds[engine] > 0)
            sighting->busy_seconds[engine] += usage->busy_seconds[engine];
}

void clients_take(struct clients *clients, enum client_source source,
                  const struct client_usage *usages, unsigned count, double seconds,
                  int64_t elapsed_ns)
{
    struct feed *feed = &clients->feeds[source];
    unsigned next = 0;

    feed->silent_at_ns = elapsed_ns + SILENCE_NS;
    if (seconds > 0)
        feed->silent_at_ns += (int64_t)(2 * LESSER(seconds, 3600) * (double)SECOND);
    feed->times_now = false;
    feed->clients = 0;
    feed->users = count;
    for (unsigned i = 0; i < clients->count; i++)
        clients->users[i].by[source].present = false;
    for (unsigned i = 0; i < count; i++) {
        struct user *user = find_user(clients, &usages[i].process, &next);

        if (user)
            take_usage(user, source, &usages[i]);
        feed->times_now |= usages[i].engines != 0;
        feed->clients += usages[i].clients;
    }
    feed->has_time |= feed->times_now;
    if (count > 0)
        feed->can_time = feed->times_now;
}

static bool is_reporting(const struct feed *feed, int64_t elapsed_ns)
{
    return elapsed_ns < feed->silent_at_ns;
}

/* The best that gives time, or else one that would if it had a user. */
static enum client_source time_source(const struct clients *clients, int64_t elapsed_ns)
{
    enum client_source idle = NO_SOURCE;

    for (enum client_source source = 0; source < CLIENT_SOURCE_COUNT; source++) {
        const struct feed *feed = &clients->feeds[source];

        if (is_reporting(feed, elapsed_ns) && (feed->has_time || feed->times_now))
            return source;
        if (is_reporting(feed, elapsed_ns) && feed->can_time)
            idle = source;
    }
    return idle;
}

/* Returns the time on the GPU as a whole. Engines overlap, so that is at least the busiest one's.
 */
static double use_time(struct user *user, enum client_source source, struct app_use *use)
{
    const struct sighting *sighting = &user->by[source];
    unsigned told_apart = sighting->engines & ~ENGINE_BIT(ENGINE_ANY);
    double whole = 0, fresh = 1;

    for (unsigned engine = 0; engine < ENGINE_COUNT; engine++)
        whole = GREATER(whole, sighting->busy_seconds[engine]);
    /* The driver's first figure for a new client reaches back over what the jobs have told. */
    if (source == CLIENTS_FROM_JOBS) {
        user->counted_from_jobs =
            user->by[CLIENTS_FROM_DRIVER].engines ? 0 : user->counted_from_jobs + whole;
    } else if (sighting->engines) {
        if (whole > 0)
            fresh = GREATER(0, 1 - user->counted_from_jobs / whole);
        user->counted_from_jobs = 0;
    }
    use->engines = told_apart ? told_apart : sighting->engines;
    for (unsigned engine = 0; engine < ENGINE_COUNT; engine++)
        if (use->engines & ENGINE_BIT(engine))
            use->busy_seconds[engine] = fresh * sighting->busy_seconds[engine];
    return fresh * whole;
}

static void use_levels(const struct clients *clients, struct user *user, int64_t elapsed_ns,
                       struct app_use *use)
{
    for (enum client_source source = 0; source < CLIENT_SOURCE_COUNT; source++) {
        struct sighting *sighting = &user->by[source];

        sighting->present &= is_reporting(&clients->feeds[source], elapsed_ns);
        use->alive |= sighting->present;
        if (sighting->present && sighting->memory_bytes >= 0 && !use->has_memory) {
            use->has_memory = true;
            use->memory_bytes = sighting->memory_bytes;
        }
    }
    use->has_cpu = user->process.cpu_seconds >= 0;
    use->cpu_seconds = user->cpu_increase;
}

static void report_process(const struct user *user, const struct app_use *use, double busy_seconds,
                           struct report *report)
{
    const char *const *labels = LABELS(user->pid, user->process.app, user->process.service);

    report_level(report, METRIC_CLIENT_INFO, labels, 1);
    if (busy_seconds >= 0)
        report_increase(report, METRIC_CLIENT_BUSY, labels, busy_seconds);
    if (use->has_memory)
        report_level(report, METRIC_CLIENT_MEMORY, labels, use->memory_bytes);
    if (use->has_cpu)
        report_increase(report, METRIC_CLIENT_CPU, labels, use->cpu_seconds);
}

/* Hands what the process has used to its group. False if it has gone. */
static bool publish_user(struct clients *clients, struct user *user, enum client_source source,
                         struct report *row_report, int64_t elapsed_ns)
{
    double seconds = to_seconds(elapsed_ns - clients->reported_ns);
    struct app_use use = {0};
    double busy = source == NO_SOURCE ? -1 : use_time(user, source, &use);

    use_levels(clients, user, elapsed_ns, &use);
    user->busy_share =
        (user->busy_share * WEIGHT_SECONDS + GREATER(busy, 0)) / (WEIGHT_SECONDS + seconds);
    use.weight = user->weight = user->busy_share + use.memory_bytes / WEIGHT_BYTES;
    if (use.alive || busy > 0 || use.cpu_seconds > 0)
        app_groups_add(&clients->groups, &user->process, &use, elapsed_ns);
    if (use.alive && row_report && user->pid[0])
        report_process(user, &use, busy, row_report);

    user->cpu_increase = 0;
    for (unsigned i = 0; i < CLIENT_SOURCE_COUNT; i++) {
        memset(user->by[i].busy_seconds, 0, sizeof(user->by[i].busy_seconds));
        user->by[i].engines = 0;
    }
    return use.alive;
}

static int heaviest_first(const void *left, const void *right)
{
    const struct user *a = left, *b = right;

    if (a->weight != b->weight)
        return a->weight > b->weight ? -1 : 1;
    return (a->process.pid > b->process.pid) - (a->process.pid < b->process.pid);
}

void clients_report(struct clients *clients, struct report *report, int64_t elapsed_ns)
{
    const struct feed *driver = &clients->feeds[CLIENTS_FROM_DRIVER];
    enum client_source source = time_source(clients, elapsed_ns);
    bool any_reporting = false;
    unsigned kept = 0;

    if (is_reporting(driver, elapsed_ns) && (driver->clients > 0 || driver->users == 0))
        report_level(report, METRIC_CLIENTS, NO_LABELS, driver->clients);
    if (clients->count > MAX_PROCESS_ROWS)
        qsort(clients->users, clients->count, sizeof(*clients->users), heaviest_first);
    for (unsigned i = 0; i < clients->count; i++) {
        struct user *user = &clients->users[i];

        if (publish_user(clients, user, source, i < MAX_PROCESS_ROWS ? report : NULL, elapsed_ns) &&
            kept++ != i)
            clients->users[kept - 1] = *user;
    }
    clients->count = kept;
    for (unsigned i = 0; i < CLIENT_SOURCE_COUNT; i++) {
        any_reporting |= is_reporting(&clients->feeds[i], elapsed_ns);
        clients->feeds[i].has_time = false;
    }
    if (any_reporting)
        app_groups_report(&clients->groups, report, source != NO_SOURCE, elapsed_ns);
    clients->reported_ns = elapsed_ns;
}
