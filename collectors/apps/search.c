#include "collectors/apps/search.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "collectors/apps/process.h"
#include "common/clock.h"
#include "common/text.h"

/* Room for 1024 lines of the widest form. Pages that are never filled cost nothing. */
#define USER_TEXT_SIZE ((size_t)160 * 1024)

#define NEWCOMERS_PERIOD (1500 * MILLISECOND)
#define MOST_PIDS_TO_TRY 256
#define SUSPECT_FOR_NS (30 * SECOND)
#define LONGEST_LOOK_PAUSE (3500 * MILLISECOND)

/* Sweeps for a reason may take one part in this many of the time, and routine ones far less. */
#define SWEEP_RATION 10000
#define ROUTINE_RATION 100000
#define SWEEP_BURST 5
/* On a slow, crowded board a sweep takes seconds, and is spread over several samples. */
#define SWEEP_SLICE (500 * MILLISECOND)
#define SHORTEST_SWEEP_PAUSE (3500 * MILLISECOND)
#define LONGEST_SWEEP_PAUSE (3600 * SECOND)

static void swap(struct pids *a, struct pids *b)
{
    struct pids first = *a;

    *a = *b;
    *b = first;
}

static void want_sweep(struct search *search, enum sweep_need need)
{
    search->need = GREATER(search->need, need);
}

/* How many of the files that the kernel lists are not held by the process that it names. */
static unsigned follow_users(struct search *search, struct roster *roster)
{
    const struct pids *users = &roster->users;
    unsigned unfound = 0, files;

    for (unsigned i = 0; i < users->count; i += files) {
        int pid = users->ids[i];
        const struct holder *holder = roster_holder(roster, pid);
        int held = holder ? (int)holder->descriptors : 0;

        files = pids_occurrences(users, pid);
        if (pid == roster->own_pid)
            continue;
        if (pid > 0 && (!holder || files != pids_occurrences(&search->previous_users, pid)))
            held = roster_look(roster, pid);
        search->denied |= held == -EACCES;
        unfound += files - LESSER(files, (unsigned)GREATER(held, 0));
    }
    return unfound;
}

static bool same_pids(const struct pids *a, const struct pids *b)
{
    return a->count == b->count &&
           (a->count == 0 || memcmp(a->ids, b->ids, a->count * sizeof(*a->ids)) == 0);
}

static bool read_users(struct search *search, struct roster *roster)
{
    swap(&roster->users, &search->previous_users);
    if (source_read(search->user_list, search->user_text, USER_TEXT_SIZE) >= 0 &&
        pids_parse_clients(&roster->users, search->user_text) == 0)
        return true;
    roster->users.count = 0;
    source_close(&search->user_list);
    return false;
}

/* A file that is not where the list says has been handed on, unless it was just being closed. */
static void step_by_user_list(struct search *search, struct roster *roster, unsigned lost)
{
    bool unsettled = search->unfound != search->unfound_before;

    search->unfound_before = search->unfound;
    if (lost > 0 || unsettled || !same_pids(&roster->users, &search->previous_users))
        search->unfound = follow_users(search, roster);
    search->unfound_after_sweep = LESSER(search->unfound_after_sweep, search->unfound);
    if (LESSER(search->unfound, search->unfound_before) > search->unfound_after_sweep)
        want_sweep(search, SWEEP_NOW);
}

static void add_suspect(struct search *search, struct roster *roster, int pid, int64_t now_ns)
{
    for (unsigned i = 0; i < search->suspect_count; i++) {
        if (search->suspects[i].pid == pid) {
            search->suspects[i].since_ns = now_ns;
            return;
        }
    }
    if (search->suspect_count < MAX_SUSPECTS)
        search->suspects[search->suspect_count++] = (struct suspect){pid, now_ns, now_ns};
    else
        (void)roster_look(roster, pid);
}

/* The id that was given out last is the fifth field of /proc/loadavg. 0 if unknown. */
static uint64_t read_last_pid(struct search *search)
{
    char text[128];
    uint64_t pid;

    if (!search->load_average || source_read(search->load_average, text, sizeof(text)) < 0)
        return 0;
    const char *field = strrchr(text, ' ');
    return field && text_take_u64(&field, &pid) && pid < INT32_MAX ? pid : 0;
}

static void suspect_newcomers(struct search *search, struct roster *roster, int64_t now_ns)
{
    uint64_t before = search->last_pid;

    search->newcomers_ns = now_ns + NEWCOMERS_PERIOD;
    search->last_pid = read_last_pid(search);
    if (before && search->last_pid >= before && search->last_pid - before <= MOST_PIDS_TO_TRY) {
        for (int pid = (int)before + 1; pid <= (int)search->last_pid; pid++)
            if (process_of_thread(roster->kernel, pid) == pid)
                add_suspect(search, roster, pid, now_ns);
        return;
    }
    if (pids_list_all(&search->previous_processes, roster->kernel) < 0)
        return;
    swap(&search->processes, &search->previous_processes);
    for (unsigned i = 0; i < search->processes.count; i++)
        if (pids_occurrences(&search->previous_processes, search->processes.ids[i]) == 0)
            add_suspect(search, roster, search->processes.ids[i], now_ns);
}

static void look_at_suspects(struct search *search, struct roster *roster, bool all, int64_t now_ns)
{
    unsigned kept = 0;

    for (unsigned i = 0; i < search->suspect_count; i++) {
        struct suspect suspect = search->suspects[i];
        int64_t age_ns = now_ns - suspect.since_ns;

        if (all || now_ns >= suspect.look_ns) {
            if (roster_look(roster, suspect.pid) < 0 || age_ns >= SUSPECT_FOR_NS)
                continue;
            suspect.look_ns = now_ns + LESSER(age_ns, LONGEST_LOOK_PAUSE);
        }
        search->suspects[kept++] = suspect;
    }
    search->suspect_count = kept;
}

static bool was_opened(struct search *search)
{
    char events[1024];
    bool opened = false;

    for (size_t i = 0; i < COUNT_OF(search->watches); i++)
        if (search->watches[i] && source_read_bytes(search->watches[i], events, sizeof(events)) > 0)
            opened = true;
    return opened;
}

static void open_watches(struct search *search, struct roster *roster)
{
    search->watching = true;
    for (unsigned i = 0; i < roster->nodes.count; i++)
        if (!search->watches[i] && source_open(roster->kernel, &search->watches[i], SOURCE_WATCH,
                                               "/dev/dri/%s", roster->nodes.names[i]) < 0)
            search->watching = false;
    if (!search->load_average &&
        source_open(roster->kernel, &search->load_average, SOURCE_ATTRIBUTE, "/proc/loadavg") == 0)
        search->last_pid = read_last_pid(search);
}

static void step_by_watch(struct search *search, struct roster *roster, unsigned lost,
                          int64_t now_ns)
{
    unsigned arrivals = roster->arrivals;
    bool opened = was_opened(search);

    for (unsigned i = 0; lost > 0 && i < roster->holder_count; i++)
        if (roster->holders[i].lost_one)
            add_suspect(search, roster, roster->holders[i].process.pid, now_ns);
    if (opened || lost > 0 || now_ns >= search->newcomers_ns)
        suspect_newcomers(search, roster, now_ns);
    if (opened)
        roster_look_again(roster);
    look_at_suspects(search, roster, opened || lost > 0, now_ns);
    /* Events are merged, so a client that was found may not be the only one. */
    if (opened && roster->arrivals == arrivals)
        want_sweep(search, SWEEP_NOW);
    else if (opened || lost > 0 || !search->watching)
        want_sweep(search, SWEEP_SOON);
}

static int64_t pause_for(const struct search *search, int64_t ration)
{
    return GREATER(SHORTEST_SWEEP_PAUSE,
                   LESSER(search->sweep_cost_ns, LONGEST_SWEEP_PAUSE / ration) * ration);
}

static bool sweep_is_due(const struct search *search, int64_t now_ns)
{
    int64_t debt_ns = search->debt_until_ns - now_ns;

    if (search->need == SWEEP_NOW)
        return debt_ns <= (SWEEP_BURST - 1) * pause_for(search, SWEEP_RATION);
    return debt_ns <= 0 && (search->need == SWEEP_SOON ||
                            now_ns - search->swept_ns >= pause_for(search, ROUTINE_RATION));
}

static void end_sweep(struct search *search, struct roster *roster)
{
    search->sweep.running = false;
    search->swept_ns = kernel_now(roster->kernel);
    search->sweep_cost_ns = search->sweep.cost_ns;
    search->debt_until_ns =
        GREATER(search->debt_until_ns, search->swept_ns) + pause_for(search, SWEEP_RATION);
    search->denied = search->sweep.denied;
    search->sweep_error = search->sweep.error;
    if (search->sweep_error < 0)
        want_sweep(search, SWEEP_NOW);
    search->unfound_after_sweep = search->unfound;
    roster->counting = true;
}

/* The process is gone or hidden from us, or the roster has noted a lease or its limit. */
static bool is_final(int error)
{
    return error == -ENOENT || error == -ESRCH || error == -ENODEV || error == -EACCES ||
           error == -EPERM || error == -EOVERFLOW || error == -EAGAIN;
}

static void go_on_sweeping(struct search *search, struct roster *roster)
{
    struct sweep *sweep = &search->sweep;
    int64_t start_ns = kernel_now(roster->kernel), spent_ns = 0;
    unsigned next = 0;

    for (; next < search->processes.count && spent_ns < SWEEP_SLICE; next++) {
        int pid = search->processes.ids[next];

        if (pid <= sweep->last_pid)
            continue;
        int result = roster_look(roster, pid);
        sweep->last_pid = pid;
        sweep->denied |= result == -EACCES;
        if (result < 0 && !is_final(result))
            sweep->error = result;
        spent_ns = kernel_now(roster->kernel) - start_ns;
    }
    sweep->cost_ns += spent_ns;
    if (next == search->processes.count)
        end_sweep(search, roster);
}

static void begin_sweep(struct search *search, struct roster *roster)
{
    if (!search->user_list)
        open_watches(search, roster);
    search->need = SWEEP_ROUTINE;
    search->sweep = (struct sweep){
        .running = true,
        .after_overflow = roster->overflowed,
        .error = pids_list_all(&search->processes, roster->kernel),
    };
    roster_close_files(roster);
    roster->overflowed = false;
    for (unsigned i = 0; i < roster->holder_count; i++)
        roster->holders[i].descriptors = 0;
    go_on_sweeping(search, roster);
}

int search_open(struct search *search, struct roster *roster, const struct gpu *gpu)
{
    char path[KERNEL_PATH_SIZE];

    roster->own_pid = process_own_pid(roster->kernel);
    search->confined = process_is_confined(roster->kernel);
    debugfs_path(gpu, "clients", path);
    if (source_open(roster->kernel, &search->user_list, SOURCE_FILE, "%s", path) == 0) {
        search->user_text = malloc(USER_TEXT_SIZE);
        if (!search->user_text)
            return -ENOMEM;
        if (read_users(search, roster))
            search->unfound = search->unfound_before = follow_users(search, roster);
    }
    /* If the kernel's list is all accounted for, there is nothing more to find. */
    if (!search->user_list || search->unfound > 0)
        begin_sweep(search, roster);
    else
        roster->counting = true;
    return search->sweep_error;
}

void search_step(struct search *search, struct roster *roster, unsigned lost)
{
    int64_t now_ns = kernel_now(roster->kernel);

    if (search->user_list && !read_users(search, roster))
        want_sweep(search, SWEEP_NOW);
    if (search->user_list)
        step_by_user_list(search, roster, lost);
    else
        step_by_watch(search, roster, lost, now_ns);
    if (search->sweep.running) {
        go_on_sweeping(search, roster);
    } else if (search->user_list && search->unfound == 0 && !roster->overflowed) {
        search->need = SWEEP_ROUTINE;
        search->sweep_error = 0;
    } else if (sweep_is_due(search, now_ns)) {
        begin_sweep(search, roster);
    }
}

bool search_sees_all(const struct search *search, const struct roster *roster,
                     struct report *report)
{
    bool accounted_for = search->user_list && search->unfound == 0;

    if (!roster->counting)
        return false;
    if (roster->overflowed || (search->sweep.running && search->sweep.after_overflow))
        report_problem(report, PROBLEM_TOO_MANY_CLIENTS, "the limit is %u", MAX_CLIENTS);
    else if (search->sweep_error < 0)
        (void)report_errno(report, search->sweep_error, "cannot search /proc");
    else if (roster->leased_count > 0)
        report_problem(report, PROBLEM_HIDDEN_PROCESSES,
                       "a process holds a lease on its own files in /proc");
    else if (!accounted_for && search->denied)
        report_problem(report, PROBLEM_HIDDEN_PROCESSES,
                       "reading other users' /proc/PID/fd needs CAP_SYS_PTRACE and "
                       "CAP_DAC_READ_SEARCH");
    else if (!accounted_for && search->confined)
        report_problem(report, PROBLEM_HIDDEN_PROCESSES,
                       "/proc does not show every process: it has hidepid, or is a container's");
    else
        return true;
    return false;
}

void search_close(struct search *search)
{
    source_close(&search->user_list);
    source_close(&search->load_average);
    for (size_t i = 0; i < COUNT_OF(search->watches); i++)
        source_close(&search->watches[i]);
    free(search->user_text);
    pids_free(&search->previous_users);
    pids_free(&search->processes);
    pids_free(&search->previous_processes);
}
