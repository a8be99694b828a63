#include "collectors/jobs/submitters.h"

#include <errno.h>
#include <string.h>

#include "collectors/apps/process.h"
#include "common/text.h"

#define SHORTEST_REFRESH_PERIOD (100 * MILLISECOND)
#define LONGEST_REFRESH_PERIOD (10 * SECOND)
/* Stands for all that find no room. */
#define OVERFLOW_PID (-1)

static int index_of(const struct submitters *submitters, int pid)
{
    for (unsigned i = 0; i < submitters->count; i++)
        if (submitters->entries[i].pid == pid)
            return (int)i;
    return -1;
}

static void remove_at(struct submitters *submitters, unsigned index)
{
    unsigned last = --submitters->count;

    submitters->entries[index] = submitters->entries[last];
    submitters->usages[index] = submitters->usages[last];
}

/* The last place is kept for the overflow. */
static bool make_room(struct submitters *submitters)
{
    for (unsigned i = submitters->count; i-- > 0 && submitters->count >= MAX_SUBMITTERS - 1;)
        if (!submitters->entries[i].active)
            remove_at(submitters, i);
    return submitters->count < MAX_SUBMITTERS - 1;
}

static int add(struct submitters *submitters, struct kernel *kernel, int pid)
{
    struct submitter *entry = &submitters->entries[submitters->count];
    struct client_usage *usage = &submitters->usages[submitters->count];

    *entry = (struct submitter){.pid = pid, .refreshed_ns = kernel_now(kernel)};
    *usage = (struct client_usage){.memory_bytes = -1};
    if (pid == OVERFLOW_PID || process_identify(kernel, pid, &usage->process) < 0) {
        /* A program can come and go between two samples. Its time still counts. */
        usage->process = (struct process){.pid = GREATER(pid, 0), .cpu_seconds = -1};
        (void)text_copy(usage->process.app, sizeof(usage->process.app), "unknown");
        entry->gone = true;
    }
    return (int)submitters->count++;
}

struct client_usage *submitters_find(struct submitters *submitters, struct kernel *kernel, int pid)
{
    int index = index_of(submitters, pid);

    if (index < 0 && !make_room(submitters)) {
        pid = OVERFLOW_PID;
        index = index_of(submitters, pid);
    }
    if (index < 0)
        index = add(submitters, kernel, pid);
    submitters->entries[index].active = true;
    return &submitters->usages[index];
}

void submitters_clear(struct submitters *submitters)
{
    for (unsigned i = 0; i < submitters->count; i++)
        memset(submitters->usages[i].busy_seconds, 0, sizeof(submitters->usages[i].busy_seconds));
}

/* Most processes end soon after their last job, so the looks at a quiet one thin out gradually. */
static int64_t refresh_period(const struct submitter *entry)
{
    int64_t quiet_ns = entry->refreshed_ns - entry->active_ns;

    return LESSER(GREATER(quiet_ns, SHORTEST_REFRESH_PERIOD), LONGEST_REFRESH_PERIOD);
}

static void refresh(struct submitters *submitters, struct kernel *kernel)
{
    int64_t now_ns = kernel_now(kernel);

    for (unsigned i = 0; i < submitters->count; i++) {
        struct submitter *entry = &submitters->entries[i];

        if (entry->active)
            entry->active_ns = now_ns;
        if (!entry->gone && now_ns - entry->refreshed_ns >= refresh_period(entry)) {
            entry->gone = process_refresh(kernel, &submitters->usages[i].process) == -ESRCH;
            entry->refreshed_ns = now_ns;
        }
        entry->active = false;
    }
}

void submitters_report(struct submitters *submitters, struct kernel *kernel, struct report *report,
                       unsigned engines, double seconds)
{
    bool published = report_is_published(report);

    if (published)
        refresh(submitters, kernel);
    for (unsigned i = 0; i < submitters->count; i++)
        submitters->usages[i].engines = engines;
    report_clients(report, CLIENTS_FROM_JOBS, submitters->usages, submitters->count, seconds);
    submitters_clear(submitters);
    for (unsigned i = submitters->count; published && i-- > 0;)
        if (submitters->entries[i].gone)
            remove_at(submitters, i);
}
