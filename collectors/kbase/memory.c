/* kbase's apps collector: memory in total and by process, and clients, all from debugfs. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "collectors/apps/process.h"
#include "collectors/collector.h"
#include "collectors/kbase/debugfs.h"
#include "common/text.h"

#define PERIOD (2 * SECOND)
#define SERVICE_PERIOD (30 * SECOND)

struct memory {
    struct source *file;
    char folder[KERNEL_PATH_SIZE];
    struct process self;
    bool confined;
    int64_t services_read_ns;

    struct kbase_memory table;
    struct kbase_contexts named;
    char names[KBASE_MAX_CONTEXTS * 24];
    ssize_t names_length;

    unsigned user_count;
    struct client_usage users[KBASE_MAX_CONTEXTS];
    char text[256 * 1024];
};

static int open_memory(void *state, const struct environment *env, struct report *report)
{
    struct memory *memory = state;
    int error = kbase_debugfs_open(env->kernel, env->gpu, "gpu_memory", SOURCE_FILE, &memory->file,
                                   memory->folder);

    if (error < 0)
        return report_errno(report, error, "%s/gpu_memory", memory->folder);
    source_set_scrubber(memory->file, kbase_scrub_memory, NULL);
    memory->self.pid = process_own_pid(env->kernel);
    (void)process_identify(env->kernel, memory->self.pid, &memory->self);
    memory->confined = process_is_confined(env->kernel);
    return 0;
}

static int read_table(struct memory *memory, const struct gpu *gpu)
{
    ssize_t length = source_read(memory->file, memory->text, sizeof(memory->text));

    if (length < 0)
        return (int)length;
    return kbase_parse_memory(memory->text, text_basename(gpu->node), &memory->table);
}

/* True if the contexts are those of the previous look. */
static bool list_contexts(struct memory *memory, struct kernel *kernel)
{
    char names[sizeof(memory->names)];
    ssize_t length = kernel_list(kernel, names, sizeof(names), "%s/ctx", memory->folder);
    size_t size = (size_t)GREATER(length, 0);
    bool same = length == memory->names_length && memcmp(names, memory->names, size) == 0;

    memcpy(memory->names, names, size);
    memory->names_length = length;
    return same;
}

/* The table fits the names only if no context came or went around the time that it was read. */
static int name_contexts(struct memory *memory, const struct environment *env)
{
    bool steady = list_contexts(memory, env->kernel);

    if (!steady) {
        int error = read_table(memory, env->gpu);

        if (error < 0)
            return error;
        steady = list_contexts(memory, env->kernel);
    }
    if (memory->names_length < 0)
        return (int)memory->names_length;
    kbase_parse_context_names(memory->names, (size_t)memory->names_length, &memory->named);
    if (steady)
        kbase_pair_contexts(&memory->named, &memory->table.contexts, memory->self.pid);
    return 0;
}

static struct client_usage *find_user(struct memory *memory, int pid)
{
    for (unsigned i = 0; i < memory->user_count; i++)
        if (memory->users[i].process.pid == pid)
            return &memory->users[i];
    return NULL;
}

static bool has_context(const struct kbase_contexts *contexts, int pid)
{
    for (unsigned i = 0; i < contexts->count; i++)
        if (contexts->list[i].pid == pid)
            return true;
    return false;
}

/* Keeps the users that are still there, with nothing counted yet. */
static void refresh_users(struct memory *memory, struct kernel *kernel,
                          const struct kbase_contexts *contexts)
{
    bool services_due = kernel_now(kernel) - memory->services_read_ns >= SERVICE_PERIOD;
    unsigned kept = 0;

    for (unsigned i = 0; i < memory->user_count; i++) {
        struct process process = memory->users[i].process;

        if (!has_context(contexts, process.pid) ||
            (process.pid != memory->self.pid && process_refresh(kernel, &process) < 0))
            continue;
        if (services_due)
            process_read_service(kernel, &process);
        memory->users[kept++] = (struct client_usage){.process = process};
    }
    memory->user_count = kept;
    if (services_due)
        memory->services_read_ns = kernel_now(kernel);
}

/* A context outlives the process that made it if a child has inherited it. */
static struct client_usage *add_user(struct memory *memory, struct kernel *kernel, int pid)
{
    struct client_usage *user = &memory->users[memory->user_count++];

    *user = (struct client_usage){0};
    if (process_identify(kernel, pid, &user->process) < 0 || user->process.pid != pid)
        user->process = (struct process){.pid = pid, .app = "unknown", .cpu_seconds = -1};
    return user;
}

static void count_context(struct memory *memory, struct kernel *kernel,
                          const struct kbase_context *context)
{
    struct client_usage *user = find_user(memory, context->pid);

    if (!user)
        user = add_user(memory, kernel, context->pid);
    user->clients++;
    if (context->pages < 0)
        user->memory_bytes = -1;
    else if (user->memory_bytes >= 0)
        user->memory_bytes += (double)context->pages * getpagesize();
}

/* A command beside the service has a context too. Returns how many users are left at the front. */
static unsigned set_exporters_aside(struct memory *memory)
{
    unsigned count = memory->user_count;

    for (unsigned i = count; i-- > 0;) {
        struct client_usage user = memory->users[i];

        if (user.process.pid == memory->self.pid ||
            (*memory->self.app && strcmp(user.process.app, memory->self.app) == 0)) {
            memory->users[i] = memory->users[--count];
            memory->users[count] = user;
        }
    }
    return count;
}

static void report_users(struct memory *memory, const struct environment *env,
                         const struct kbase_contexts *contexts, struct report *report)
{
    struct kernel *kernel = env->kernel;

    if (contexts->overflowed) {
        report_problem(report, PROBLEM_TOO_MANY_CLIENTS, "more than %d", KBASE_MAX_CONTEXTS);
        return;
    }
    refresh_users(memory, kernel, contexts);
    /* The driver's own context has the pid of whoever asked for counters first, or none. */
    for (unsigned i = 0; i < contexts->count; i++)
        if (contexts->list[i].pid > 0 || contexts->list[i].pages < 0)
            count_context(memory, kernel, &contexts->list[i]);
    report_clients(report, CLIENTS_FROM_DRIVER, memory->users, set_exporters_aside(memory),
                   to_seconds(GREATER(PERIOD, env->settings->sampling_interval)));
}

static int sample_memory(void *state, const struct environment *env, struct report *report)
{
    struct memory *memory = state;
    int error = read_table(memory, env->gpu);

    if (error < 0)
        return report_errno(report, error, "%s/gpu_memory", memory->folder);
    report_level(report, METRIC_MEMORY, NO_LABELS, (double)memory->table.pages * getpagesize());
    if (memory->confined) {
        report_problem(report, PROBLEM_HIDDEN_PROCESSES, "kbase's pids are not those in /proc");
        return 0;
    }
    if (memory->table.has_pids) {
        report_users(memory, env, &memory->table.contexts, report);
        return 0;
    }
    error = name_contexts(memory, env);
    if (error < 0)
        (void)report_errno(report, error, "%s/ctx", memory->folder);
    else
        report_users(memory, env, &memory->named, report);
    return 0;
}

static void close_memory(void *state, const struct environment *env)
{
    struct memory *memory = state;

    (void)env;
    source_close(&memory->file);
}

extern const struct collector kbase_memory_collector;
const struct collector kbase_memory_collector = {
    .id = COLLECTOR_APPS,
    .drivers = GPU_KBASE,
    .min_period_ns = PERIOD,
    .state_size = sizeof(struct memory),
    .open = open_memory,
    .sample = sample_memory,
    .close = close_memory,
};
