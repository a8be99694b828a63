/* Utgard's apps collector: memory in total and by process, and clients. */
#include "collectors/apps/holders.h"
#include "collectors/utgard/parse.h"

#define PATH UTGARD_DEBUGFS "/gpu_memory"
#define PERIOD (2 * SECOND)

_Static_assert(UTGARD_MAX_SESSIONS <= MAX_HOLDERS, "each session can be another process's");

struct memory {
    struct source *file;
    struct holders holders;
    struct utgard_memory table;
    char text[256 * 1024];
};

static int open_memory(void *state, const struct environment *env, struct report *report)
{
    struct memory *memory = state;
    int error = source_open(env->kernel, &memory->file, SOURCE_FILE, PATH);

    if (error < 0)
        return report_errno(report, error, PATH);
    source_set_scrubber(memory->file, utgard_scrub_memory, NULL);
    holders_init(&memory->holders, env->kernel);
    return 0;
}

static void report_sessions(struct memory *memory, const struct environment *env,
                            struct report *report)
{
    for (unsigned i = 0; i < memory->table.count; i++) {
        const struct utgard_session *session = &memory->table.sessions[i];

        holders_add(&memory->holders, env->kernel, session->pid,
                    (double)(session->own_bytes + session->imported_bytes));
    }
    holders_report(&memory->holders, env, report, PERIOD);
}

static int sample_memory(void *state, const struct environment *env, struct report *report)
{
    struct memory *memory = state;
    int error = (int)source_read(memory->file, memory->text, sizeof(memory->text));

    if (error >= 0)
        error = utgard_parse_memory(memory->text, &memory->table);
    if (error < 0)
        return report_errno(report, error, PATH);
    report_level(report, METRIC_MEMORY, NO_LABELS, memory->table.total_bytes);
    if (memory->holders.confined)
        report_problem(report, PROBLEM_HIDDEN_PROCESSES, "the driver's pids are not ours");
    else if (memory->table.overflowed)
        report_problem(report, PROBLEM_TOO_MANY_CLIENTS, "more than %d", UTGARD_MAX_SESSIONS);
    else
        report_sessions(memory, env, report);
    return 0;
}

static void close_memory(void *state, const struct environment *env)
{
    struct memory *memory = state;

    (void)env;
    source_close(&memory->file);
}

extern const struct collector utgard_memory_collector;
const struct collector utgard_memory_collector = {
    .id = COLLECTOR_APPS,
    .drivers = GPU_UTGARD,
    .min_period_ns = PERIOD,
    .state_size = sizeof(struct memory),
    .open = open_memory,
    .sample = sample_memory,
    .close = close_memory,
};
