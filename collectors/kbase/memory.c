/* kbase's apps collector: memory in total and by process, and clients, all from debugfs. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "collectors/apps/holders.h"
#include "collectors/kbase/debugfs.h"
#include "common/text.h"

#define PERIOD (2 * SECOND)

_Static_assert(KBASE_MAX_CONTEXTS <= MAX_HOLDERS, "each context can be another process's");

struct memory {
    struct source *file;
    char folder[KERNEL_PATH_SIZE];
    struct holders holders;

    struct kbase_memory table;
    struct kbase_contexts named;
    char names[KBASE_MAX_CONTEXTS * 24];
    ssize_t names_length;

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
    holders_init(&memory->holders, env->kernel);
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
        kbase_pair_contexts(&memory->named, &memory->table.contexts, memory->holders.self.pid);
    return 0;
}

static void report_users(struct memory *memory, const struct environment *env,
                         const struct kbase_contexts *contexts, struct report *report)
{
    if (contexts->overflowed) {
        report_problem(report, PROBLEM_TOO_MANY_CLIENTS, "more than %d", KBASE_MAX_CONTEXTS);
        return;
    }
    /* The driver's own context has the pid of whoever asked for counters first, or none. */
    for (unsigned i = 0; i < contexts->count; i++)
        if (contexts->list[i].pid > 0 || contexts->list[i].pages < 0)
            holders_add(&memory->holders, env->kernel, contexts->list[i].pid,
                        (double)contexts->list[i].pages * getpagesize());
    holders_report(&memory->holders, env, report, PERIOD);
}

static int sample_memory(void *state, const struct environment *env, struct report *report)
{
    struct memory *memory = state;
    int error = read_table(memory, env->gpu);

    if (error < 0)
        return report_errno(report, error, "%s/gpu_memory", memory->folder);
    report_level(report, METRIC_MEMORY, NO_LABELS, (double)memory->table.pages * getpagesize());
    if (memory->holders.confined) {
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
