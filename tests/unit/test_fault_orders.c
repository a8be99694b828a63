/*
 * Faults in a seeded order, over all collectors at once. Every snapshot is checked on the way, and
 * afterwards the board must give what it gave before. FAULT_SEEDS=FIRST-LAST tries other seeds.
 */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "tests/unit/support/whole_board.h"

#define ROUNDS 30
#define MAX_FAULTS 3
#define MAX_DEAD 256
/* The longest pause before a collector is tried again, and then the longest window. */
#define RECOVERY (130 * SECOND)
#define COMPARED (20 * SECOND)

enum fault_kind {
    FAULT_NONE,
    FAULT_ERROR,
    FAULT_EMPTY,
    FAULT_CUT,
    FAULT_GARBLED,
    FAULT_VANISHED,
    FAULT_GPU_GONE,
    FAULT_KINDS
};

/* It strikes the names that hold `part`, or without one those whose hash leaves `remainder`. */
struct fault {
    enum fault_kind kind;
    unsigned divisor, remainder;
    int error;
    const char *part;
};

struct trial {
    struct whole_board *board;
    uint64_t random;
    /*
     * Some answers are believed until the next reload: a name or a table that is read once and
     * still parses, a refusal, and that a part of the kernel itself is not there.
     */
    bool misleads;
    struct fault faults[MAX_FAULTS];
    const struct source *dead[MAX_DEAD]; /* open on a file that has gone, even if it is back */
    unsigned strikes[FAULT_KINDS];
};

/* What the board gives in a stretch without faults. */
struct stretch {
    struct snapshot from, to;
};

/* SplitMix64, so that a seed means the same with every C library. */
static unsigned pick(struct trial *trial, size_t count)
{
    uint64_t mixed = trial->random += UINT64_C(0x9e3779b97f4a7c15);

    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
    return (unsigned)((mixed ^ mixed >> 31) % count);
}

static bool strikes(const struct fault *fault, const struct kernel_call *call)
{
    static const char *const gpu_names[] = {".gpu", "renderD", "mali", "/sys/class/drm",
                                            "/sys/class/misc"};
    uint32_t hash = 0;

    if (fault->part)
        return strstr(call->name, fault->part) != NULL;
    if (fault->kind == FAULT_GPU_GONE) {
        for (size_t i = 0; i < COUNT_OF(gpu_names); i++)
            if (strstr(call->name, gpu_names[i]))
                return true;
        return false;
    }
    for (const char *at = call->name; *at; at++)
        hash = (hash ^ (uint8_t)*at) * 16777619;
    return fault->kind != FAULT_NONE && (hash >> 8) % fault->divisor == fault->remainder;
}

static const struct source **place_of(struct trial *trial, const struct source *source)
{
    for (const struct source **at = trial->dead; at < trial->dead + MAX_DEAD; at++)
        if (*at == source)
            return at;
    return NULL;
}

static bool is_switch(const struct kernel_call *call)
{
    return strstr(call->name, "/counter_src") || strstr(call->name, ".gpu/profiling");
}

static bool is_built_in(const struct kernel_call *call)
{
    return call->operation == KERNEL_OPEN_PERF || strstr(call->name, "/event_source/") ||
           strstr(call->name, "/system/cpu/") || strstr(call->name, "/tracing") ||
           (call->source && call->source->kind == SOURCE_PERF);
}

/* A switch goes only with its driver, and comes back off. */
static ssize_t vanish(struct trial *trial, const struct kernel_call *call)
{
    struct rig *rig = trial->board->rig;

    if (is_built_in(call) && !trial->misleads)
        return -EIO;
    if (is_switch(call) && rig_contents(rig, call->name))
        rig_write(rig, call->name, "%s\n", trial->board->utgard ? "-1" : "0");
    if (!call->source || call->operation <= KERNEL_ADOPT)
        return -ENOENT;
    *place_of(trial, NULL) = call->source;
    return -ENODEV;
}

/* Only running totals get other digits: a table of clocks that still parses has to be believed. */
static ssize_t spoil(struct trial *trial, enum fault_kind kind, const struct kernel_call *call,
                     size_t length)
{
    bool has_totals = strstr(call->name, "/fdinfo/") || strstr(call->name, "/proc/stat") ||
                      strstr(call->name, "_time") || strstr(call->name, "_utilization");
    uint8_t *bytes = call->answer;

    /* Any other text in a switch means that someone else has set it. */
    if (is_switch(call))
        return 0;
    if (kind != FAULT_GARBLED)
        return kind == FAULT_CUT ? (ssize_t)pick(trial, length) : 0;
    for (unsigned count = 1 + pick(trial, 3); count > 0; count--) {
        unsigned byte = has_totals && pick(trial, 2) ? pick(trial, 10) : 10 + pick(trial, 246);

        bytes[pick(trial, length)] = (uint8_t)('0' + byte);
    }
    return (ssize_t)length;
}

static ssize_t meddle(struct whole_board *board, struct kernel_call *call)
{
    struct trial *trial = board->context;
    const struct source **dead = call->source ? place_of(trial, call->source) : NULL;
    const struct fault *fault = trial->faults;

    if (dead && call->operation != KERNEL_CLOSE)
        return -ENODEV;
    if (dead)
        *dead = NULL;
    while (fault < trial->faults + MAX_FAULTS && !strikes(fault, call))
        fault++;
    if (fault == trial->faults + MAX_FAULTS || call->operation == KERNEL_CLOSE ||
        call->operation == KERNEL_SUSPENDED)
        return board_answer(board, call);

    trial->strikes[fault->kind]++;
    if (fault->kind == FAULT_ERROR)
        return fault->error;
    if (fault->kind >= FAULT_VANISHED)
        return vanish(trial, call);
    ssize_t result = board_answer(board, call);
    bool is_text =
        call->operation == KERNEL_READ || (call->operation == KERNEL_READ_PATH && trial->misleads);
    return is_text && result > 0 ? spoil(trial, fault->kind, call, (size_t)result) : result;
}

static struct fault any_fault(struct trial *trial)
{
    static const int errors[] = {EIO, EMFILE, ENOMEM, EAGAIN, EINTR, EBUSY, ETIMEDOUT, EACCES};
    static const unsigned divisors[] = {1, 3, 8, 20};
    struct fault fault = {.kind = pick(trial, FAULT_KINDS)};

    fault.divisor = divisors[pick(trial, COUNT_OF(divisors))];
    fault.remainder = pick(trial, fault.divisor);
    fault.error = -errors[pick(trial, COUNT_OF(errors) - !trial->misleads)];
    return fault;
}

static void do_something(struct trial *trial)
{
    struct whole_board *board = trial->board;

    switch (pick(trial, 10)) {
    case 0:
        board_reload(board);
        break;
    case 1:
        board->stopped = true;
        board_run(board, pick(trial, 120000) * MILLISECOND);
        board->stopped = false;
        break;
    case 2:
        board_suspend(board, 3600 * SECOND);
        break;
    case 3:
        memset(trial->faults, 0, sizeof(trial->faults));
        break;
    default:
        trial->faults[pick(trial, MAX_FAULTS)] = any_fault(trial);
    }
}

/* A garbled figure that is believable cannot be told from a true one, but no time outruns time. */
static void check_times(const struct whole_board *board)
{
    const struct snapshot *snapshot = board->rig->metrics;
    double most = 2 * to_seconds(board->rig->now_ns - board->made_ns);
    char text[SERIES_TEXT_SIZE];

    for (unsigned row = 0; row < snapshot->header.row_count; row++) {
        const struct metric_info *info = &metric_table[snapshot->rows[row].metric];

        if (info->type == TYPE_COUNTER && info->collector != COLLECTOR_EXPORTER &&
            strcmp(info->unit, "seconds") == 0 && snapshot->values[row] > most)
            fail_msg("%s is %g after %g s", series_text(snapshot, row, text), snapshot->values[row],
                     most / 2);
    }
}

static void run_stretch(struct whole_board *board, struct stretch *stretch)
{
    stretch->from = *board->rig->metrics;
    board_run(board, COMPARED);
    stretch->to = *board->rig->metrics;
}

static const double *find_same(const struct snapshot *in, const struct snapshot *snapshot,
                               unsigned row)
{
    enum metric metric = snapshot->rows[row].metric;
    const char *labels[MAX_LABELS + 1] = {NULL};

    for (unsigned i = 0; i < metric_label_count(metric); i++)
        labels[i] = snapshot_label(snapshot, row, i);
    return snapshot_find(in, metric, labels);
}

/* A gauge's value, or a total's increase. NaN if it is absent. */
static double figure(const struct stretch *stretch, const struct snapshot *snapshot, unsigned row)
{
    enum metric_type type = metric_table[snapshot->rows[row].metric].type;
    const double *from = find_same(&stretch->from, snapshot, row);
    const double *to = find_same(&stretch->to, snapshot, row);

    if (!to || type == TYPE_GAUGE || type == TYPE_INFO)
        return to ? *to : NAN;
    return from ? *to - *from : NAN;
}

static bool depends_on_host(enum metric metric)
{
    return metric_table[metric].collector == COLLECTOR_EXPORTER && metric != METRIC_COLLECTOR_UP &&
           metric != METRIC_COLLECTOR_PROBLEM && metric != METRIC_COLLECTOR_ERRORS;
}

/* An application whose name was garbled is served a while longer, with totals that stand still. */
static unsigned count_differences(const struct whole_board *board, const struct stretch *before,
                                  const struct stretch *after, const struct snapshot *rows)
{
    unsigned differences = 0;
    char text[SERIES_TEXT_SIZE];

    for (unsigned row = 0; row < rows->header.row_count; row++) {
        enum metric metric = rows->rows[row].metric;
        double was = figure(before, rows, row), is = figure(after, rows, row);

        /* Utgard's counters take turns, so two stretches have different shares of each. */
        bool take_turns = board->utgard && metric_table[metric].collector == COLLECTOR_HWCNT;

        if (depends_on_host(metric) || (take_turns && !isnan(is)) ||
            (rows == &after->to && (!isnan(was) || is == 0)) ||
            fabs(is - was) <= 0.11 * fabs(was) + 1e-6)
            continue;
        print_error("%s was %g and is %g\n", series_text(rows, row, text), was, is);
        differences++;
    }
    return differences;
}

static void disturb(struct trial *trial, const struct fault *only)
{
    if (only) {
        trial->faults[0] = *only;
        board_reload(trial->board);
        board_run(trial->board, 30 * SECOND);
        return;
    }
    for (int round = 0; round < ROUNDS; round++) {
        do_something(trial);
        board_run(trial->board, pick(trial, 4000) * MILLISECOND);
        check_times(trial->board);
    }
}

static unsigned run_trial(enum board_kind kind, unsigned seed, const struct fault *only,
                          unsigned *all_strikes)
{
    struct whole_board *board = board_new(kind);
    struct trial trial = {.board = board, .random = (uint64_t)seed * BOARD_KINDS + kind};
    struct stretch *before = malloc(sizeof(*before)), *after = malloc(sizeof(*after));

    trial.misleads = seed % 3 == 0;
    board->context = &trial;
    board->meddle = meddle;
    board->polls = true;
    board->rig->settings.hwcnt_hold = HOLD_ALWAYS;
    board_start(board, &board->rig->kernel);
    board_run(board, COMPARED);
    run_stretch(board, before);
    disturb(&trial, only);
    check_bodies(board->rig->metrics);
    memset(trial.faults, 0, sizeof(trial.faults));
    if (trial.misleads)
        board_reload(board);
    board_run(board, RECOVERY);
    run_stretch(board, after);
    check_times(board);

    unsigned differences = count_differences(board, before, after, &before->to) +
                           count_differences(board, before, after, &after->to);
    if (differences > 0)
        print_error("    on %s with seed %u\n", board_names[kind], seed);
    for (int fault = 0; fault < FAULT_KINDS; fault++)
        all_strikes[fault] += trial.strikes[fault];
    board_free(board);
    free(before);
    free(after);
    return differences;
}

static void any_order_of_faults_is_recovered_from(void **state)
{
    const char *seeds = getenv("FAULT_SEEDS") ? getenv("FAULT_SEEDS") : "1-3";
    char *rest;
    unsigned first = (unsigned)strtoul(seeds, &rest, 10), differences = 0;
    unsigned last = *rest ? (unsigned)strtoul(rest + 1, NULL, 10) : first;
    unsigned all_strikes[FAULT_KINDS] = {0};

    (void)state;
    for (unsigned seed = first; seed <= last; seed++)
        for (enum board_kind kind = 0; kind < BOARD_KINDS; kind++)
            differences += run_trial(kind, seed, NULL, all_strikes);
    assert_int_equal(differences, 0);
    for (int fault = FAULT_NONE + 1; fault < FAULT_KINDS; fault++)
        assert_true(all_strikes[fault] > 0);
}

static void faults_that_are_easy_to_take_for_lasting(void **state)
{
    static const struct {
        enum board_kind board;
        unsigned seed;
        struct fault fault;
    } cases[] = {
        {BOARD_PANTHOR, 1, {FAULT_ERROR, .error = -EIO, .part = "/fdinfo/"}},
        {BOARD_PANTHOR, 1, {FAULT_ERROR, .error = -EIO, .part = "/proc/500/stat"}},
        {BOARD_PANFROST, 1, {FAULT_ERROR, .error = -EIO, .part = "/profiling"}},
        {BOARD_UTGARD, 1, {FAULT_ERROR, .error = -EIO, .part = "/format"}},
        {BOARD_UTGARD, 3, {FAULT_EMPTY, .part = "/counter_src"}},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        unsigned struck[FAULT_KINDS] = {0};

        assert_int_equal(run_trial(cases[i].board, cases[i].seed, &cases[i].fault, struck), 0);
        assert_true(struck[cases[i].fault.kind] > 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_order_of_faults_is_recovered_from),
        cmocka_unit_test(faults_that_are_easy_to_take_for_lasting),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
