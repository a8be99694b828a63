#include "collectors/apps/holders.h"

#include <string.h>

#include "collectors/apps/process.h"

#define SERVICE_PERIOD (30 * SECOND)

void holders_init(struct holders *holders, struct kernel *kernel)
{
    holders->self.pid = process_own_pid(kernel);
    (void)process_identify(kernel, holders->self.pid, &holders->self);
    holders->confined = process_is_confined(kernel);
}

/* An open device outlives the process that opened it if a child has inherited it. */
static void name_process(struct kernel *kernel, int pid, struct process *process)
{
    if (process_identify(kernel, pid, process) < 0 || process->pid != pid)
        *process = (struct process){.pid = pid, .app = "unknown", .cpu_seconds = -1};
}

static struct client_usage *find_user(struct holders *holders, struct kernel *kernel, int pid)
{
    struct client_usage *user = holders->users;

    while (user < holders->users + holders->count && user->process.pid != pid)
        user++;
    if (user == holders->users + holders->count) {
        holders->count++;
        *user = (struct client_usage){0};
        name_process(kernel, pid, &user->process);
    } else if (!user->clients && pid != holders->self.pid &&
               process_refresh(kernel, &user->process) < 0) {
        name_process(kernel, pid, &user->process);
    }
    return user;
}

void holders_add(struct holders *holders, struct kernel *kernel, int pid, double bytes)
{
    struct client_usage *user = find_user(holders, kernel, pid);

    user->clients++;
    if (bytes < 0)
        user->memory_bytes = -1;
    else if (user->memory_bytes >= 0)
        user->memory_bytes += bytes;
}

static void drop_those_gone(struct holders *holders, struct kernel *kernel)
{
    bool services_due = kernel_now(kernel) - holders->services_read_ns >= SERVICE_PERIOD;
    unsigned kept = 0;

    for (unsigned i = 0; i < holders->count; i++) {
        if (!holders->users[i].clients)
            continue;
        if (services_due)
            process_read_service(kernel, &holders->users[i].process);
        holders->users[kept++] = holders->users[i];
    }
    holders->count = kept;
    if (services_due)
        holders->services_read_ns = kernel_now(kernel);
}

/* A command beside the service opens the device too. Returns how many are left at the front. */
static unsigned set_exporters_aside(struct holders *holders)
{
    unsigned count = holders->count;

    for (unsigned i = count; i-- > 0;) {
        struct client_usage user = holders->users[i];

        if (user.process.pid == holders->self.pid ||
            (*holders->self.app && strcmp(user.process.app, holders->self.app) == 0)) {
            holders->users[i] = holders->users[--count];
            holders->users[count] = user;
        }
    }
    return count;
}

void holders_report(struct holders *holders, const struct environment *env, struct report *report,
                    int64_t period_ns)
{
    drop_those_gone(holders, env->kernel);
    report_clients(report, CLIENTS_FROM_DRIVER, holders->users, set_exporters_aside(holders),
                   to_seconds(GREATER(period_ns, env->settings->sampling_interval)));
    for (unsigned i = 0; i < holders->count; i++)
        holders->users[i] = (struct client_usage){.process = holders->users[i].process};
}
