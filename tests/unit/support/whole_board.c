#include "tests/unit/support/whole_board.h"

#include <errno.h>
#include <ftw.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/text.h"
#include "tests/unit/support/board_files.h"

#define DEVICE "ff9a0000.gpu"
#define QUEUED "gpu_scheduler/drm_sched_job"
#define STARTED "gpu_scheduler/drm_run_job"
#define ENDED "gpu_scheduler/drm_sched_process_job"
#define FENCE_MADE "dma_fence/dma_fence_init"
#define POLLED "devfreq/devfreq_monitor"
#define FLIPPED "drm/drm_vblank_event_delivered"
#define JOB_FIELDS "void * entity; struct dma_fence * fence; __data_loc char[] name; u64 id"
#define VBLANK_FIELDS "struct drm_file * file; int crtc; u32 seq"
#define DDR_PMU 9

enum {
    GET_PARAM_PANFROST = 0x44,
    GET_PARAM_LIMA_OR_QUERY_PANTHOR = 0x40,
    PERFCNT_ENABLE = 0x46,
    PERFCNT_DUMP = 0x47,
};

const char *const board_names[BOARD_KINDS] = {
    "panfrost",
    "lima",
    "panthor",
    "t628-m17-vinstr-manual",
    "g31-b43-vinstr-manual",
    "g610-b50-kinstr-manual",
    "utgard",
};

static bool has_scheduler_events(const struct whole_board *board)
{
    return board->kind == BOARD_PANFROST || board->kind == BOARD_LIMA;
}

static bool has_slot_events(const struct whole_board *board)
{
    return board->kind == BOARD_KBASE_T628 || board->kind == BOARD_KBASE_G31;
}

static void advance(struct whole_board *board)
{
    int64_t elapsed_ns = board->rig->now_ns - board->advanced_ns;

    board->advanced_ns = board->rig->now_ns;
    board->busy_ns += board->working ? elapsed_ns : 0;
    board->held_ns += board->holder ? elapsed_ns : 0;
}

/* A G52 with one core. */
static ssize_t dump(struct whole_board *board, void *buffer)
{
    uint32_t blocks[4][64] = {{(uint32_t)(board->rig->now_ns / MICROSECOND)}};
    double seconds = to_seconds(board->busy_ns - board->dumped_busy_ns);
    double cycles = round(seconds * BOARD_SLOW_HERTZ * 2);

    for (size_t block = 0; block < COUNT_OF(blocks); block++)
        blocks[block][2] = UINT32_MAX;
    blocks[0][6] = (uint32_t)fmin(cycles, UINT32_MAX);
    board->dumped_cycles += blocks[0][6];
    board->dumped_busy_ns = board->busy_ns;
    memcpy(buffer, blocks, sizeof(blocks));
    return 0;
}

static ssize_t answer_drm(struct whole_board *board, struct kernel_call *call)
{
    static const uint64_t panfrost[16] = {[0] = 0x7402, [2] = 1, [4] = 1, [8] = 0x07000000};
    static const uint32_t panthor[28] = {[0] = 0xa8670005, [3] = 0x07000000, [18] = 15, [20] = 1};
    uint64_t *argument = call->ioctl->argument;

    switch (call->ioctl->number & 0xff) {
    case GET_PARAM_PANFROST:
        argument[1] = panfrost[argument[0] % 16];
        return 0;
    case GET_PARAM_LIMA_OR_QUERY_PANTHOR:
        if (call->ioctl->buffer)
            memcpy(call->ioctl->buffer, panthor, sizeof(panthor));
        else
            argument[1] = 1;
        return 0;
    case PERFCNT_ENABLE:
        board->holder = call->source;
        board->dumped_busy_ns = board->busy_ns;
        return 0;
    case PERFCNT_DUMP:
        return call->source == board->holder ? dump(board, call->ioctl->buffer) : -EINVAL;
    default:
        return -ENOTTY;
    }
}

/* What a counting event's source keeps in place of a mapping. */
struct counter {
    int64_t opened_ns;
    double rate;
    unsigned members;
};

static ssize_t answer_counter(struct whole_board *board, struct kernel_call *call)
{
    struct counter *counter = call->source->mapping;

    if (call->operation == KERNEL_OPEN_PERF) {
        counter = call->source->mapping = malloc(sizeof(*counter));
        *counter =
            (struct counter){board->rig->now_ns,
                             call->attr->type == DDR_PMU ? BOARD_DDR_BYTES : BOARD_CPU_CYCLES, 1};
        if (call->other)
            ((struct counter *)call->other->mapping)->members++;
        return 0;
    }
    if (call->operation == KERNEL_CLOSE) {
        free(counter);
        return 0;
    }
    uint64_t age_ns = (uint64_t)(board->rig->now_ns - counter->opened_ns);
    uint64_t words[32] = {counter->members, age_ns, age_ns};
    for (unsigned i = 0; i < counter->members; i++)
        words[3 + i] = (uint64_t)llround(to_seconds((int64_t)age_ns) * counter->rate) >> i;
    return rig_answer(call, words, (3 + counter->members) * sizeof(*words));
}

static bool is_counter(const struct kernel_call *call)
{
    if (call->operation == KERNEL_OPEN_PERF)
        return call->attr->type != PERF_TYPE_TRACEPOINT;
    return call->source && call->source->kind == SOURCE_PERF && call->source->mapping;
}

static ssize_t ask_driver(struct whole_board *board, struct kernel_call *call)
{
    board->rig->context = board->driver_context;
    ssize_t result = board->driver_hook(board->rig, call);
    board->rig->context = board;
    return result;
}

static ssize_t answer_text(struct kernel_call *call, const char *text)
{
    return rig_answer(call, text, strlen(text));
}

static ssize_t take_log_record(struct whole_board *board, struct kernel_call *call)
{
    const char *record = board->log_record;

    if (call->source->kind != SOURCE_LOG || !record)
        return 0;
    board->log_record = NULL;
    return answer_text(call, record);
}

ssize_t board_answer(struct whole_board *board, struct kernel_call *call)
{
    advance(board);
    if (is_counter(call))
        return answer_counter(board, call);
    bool is_ours = !board->utgard && call->operation == KERNEL_READ;
    ssize_t result = is_ours ? RIG_NOT_HANDLED : ask_driver(board, call);
    if (result != RIG_NOT_HANDLED)
        return result;

    switch (call->operation) {
    case KERNEL_RELEASE:
        return answer_text(call, "6.12.0");
    case KERNEL_DRM_VERSION:
        return answer_text(call, "1.2.0");
    case KERNEL_GPU_DESCRIPTORS:
        return answer_text(call, strstr(call->name, "/500/") ? "3 /dev/dri/renderD128\n" : "");
    case KERNEL_IOCTL:
        return board->utgard ? -ENOTTY : answer_drm(board, call);
    case KERNEL_READ_BYTES:
        return take_log_record(board, call);
    case KERNEL_CLOSE:
        board->holder = call->source == board->holder ? NULL : board->holder;
        return 0;
    case KERNEL_READ:
    case KERNEL_READ_PATH:
        return board_files_call(board, call);
    default:
        return RIG_NOT_HANDLED;
    }
}

static ssize_t hook(struct rig *rig, struct kernel_call *call)
{
    struct whole_board *board = rig->context;

    return (board->meddle ? board->meddle : board_answer)(board, call);
}

static void add_driver(struct whole_board *board)
{
    void *utgard = NULL;

    if (board->kind == BOARD_UTGARD) {
        assert_int_equal(fake_utgard_setup(&utgard), 0);
        board->utgard = utgard;
        board->rig = board->utgard->rig;
        board->tracepoints = board->utgard->tracepoints;
        fake_utgard_enable_profiling(board->utgard);
    } else if (board->kind >= BOARD_KBASE_T628) {
        board->kbase = fake_kbase_new(OWN_KBASE_RECORDINGS, board_names[board->kind], DEVICE);
        board->rig = board->kbase->rig;
        board->tracepoints = board->kbase->tracepoints;
    } else {
        board->rig = rig_new();
        board->tracepoints = tracepoints_new(board->rig);
        rig_add_drm_gpu(board->rig, board_names[board->kind]);
    }
}

static void define_events(struct whole_board *board)
{
    struct tracepoints *kernel = board->tracepoints;

    tracepoints_define(kernel, FLIPPED, VBLANK_FIELDS);
    tracepoints_define(kernel, "drm/drm_vblank_event_queued", VBLANK_FIELDS);
    if (has_slot_events(board))
        fake_kbase_add_job_event(board->kbase, board->kind != BOARD_KBASE_T628);
    if (board->kind == BOARD_PANTHOR)
        tracepoints_define(kernel, POLLED,
                           "unsigned long freq; unsigned long busy_time; unsigned long total_time; "
                           "unsigned int polling_ms; __data_loc char[] dev_name");
    if (!has_scheduler_events(board))
        return;
    /* The lima board has a 32-bit kernel from before Linux 4.1's perf clocks. */
    kernel->long_size = board->kind == BOARD_LIMA ? 4 : 8;
    kernel->lacks_use_clockid = board->kind == BOARD_LIMA;
    tracepoints_define(kernel, QUEUED, JOB_FIELDS);
    tracepoints_define(kernel, STARTED, JOB_FIELDS);
    tracepoints_define(kernel, ENDED, "struct dma_fence * fence");
    tracepoints_define(kernel, FENCE_MADE,
                       "__data_loc char[] driver; __data_loc char[] timeline; u32 context");
}

struct whole_board *board_new(enum board_kind kind)
{
    struct whole_board *board = malloc(sizeof(*board));

    assert_non_null(board);
    *board = (struct whole_board){
        .kind = kind, .ledger = ledger_new(), .period_ns = SECOND, .job_ns = 200 * MILLISECOND};
    add_driver(board);
    struct rig *rig = board->rig;
    (void)text_copy(board->gpu_path, sizeof(board->gpu_path),
                    board->utgard ? UTGARD_PATH : RIG_GPU_PATH);
    board->made_ns = board->advanced_ns = rig->now_ns;
    board->driver_hook = rig->hook;
    board->driver_context = rig->context;
    rig->hook = hook;
    rig->context = board;
    rig->env.service = &board->service;
    board_lay_out_files(board);
    define_events(board);
    if (!board->utgard) {
        (void)text_copy(rig->settings.path_runtime, sizeof(rig->settings.path_runtime),
                        "/tmp/mali-board-XXXXXX");
        assert_non_null(mkdtemp(rig->settings.path_runtime));
    }
    return board;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status;
    (void)kind;
    return walk->level > 0 ? remove(path) : 0;
}

void board_free(struct whole_board *board)
{
    char folder[sizeof(board->rig->settings.path_runtime)];

    (void)text_copy(folder, sizeof(folder), board->rig->settings.path_runtime);
    monitor_free(board->rig->monitor);
    board->rig->monitor = NULL;
    assert_int_equal(nftw(folder, remove_entry, 2, FTW_DEPTH | FTW_PHYS), 0);
    if (board->utgard) {
        (void)fake_utgard_teardown(&(void *){board->utgard});
    } else if (board->kbase) {
        fake_kbase_free(board->kbase);
    } else {
        rig_free(board->rig);
        tracepoints_free(board->tracepoints);
    }
    (void)rmdir(folder);
    ledger_free(board->ledger);
    free(board);
}

static void publish(void *context, const struct snapshot *metrics,
                    const struct snapshot *private_rows)
{
    struct whole_board *board = context;

    ledger_check(board->ledger, metrics);
    snapshot_copy(board->rig->metrics, metrics);
    snapshot_copy(board->rig->private_rows, private_rows);
}

void board_start(struct whole_board *board, struct kernel *kernel)
{
    struct rig *rig = board->rig;
    struct monitor_plan plan = {.env = rig->env, .publish = publish, .context = board};

    plan.env.kernel = kernel;
    board->started_ns = rig->now_ns;
    assert_int_equal(monitor_new(&plan, &rig->monitor), 0);
    rig->next_pass_ns = monitor_step(rig->monitor);
    board->next_job_ns = rig->now_ns + 50 * MILLISECOND;
    if (board->utgard)
        fake_utgard_load(
            board->utgard,
            (struct utgard_workload){board->period_ns, board->job_ns / 3, board->job_ns / 3 * 2});
}

/* The display's counter is a few seconds short of its wrap when the board starts. */
static void flip(struct whole_board *board)
{
    int64_t refreshes = (board->rig->now_ns - board->made_ns) / MILLISECOND * 60 / 1000;

    tracepoints_fire(board->tracepoints, 0, 0, FLIPPED, "file=1 crtc=0 seq=%u",
                     (uint32_t)(refreshes - 200));
    board->frames++;
}

static void start_job(struct whole_board *board)
{
    struct tracepoints *kernel = board->tracepoints;
    uint32_t fence = (uint32_t)board->jobs + 1;
    const char *ring = board->kind == BOARD_LIMA ? "pp" : "pan_js";

    if (has_slot_events(board))
        fake_kbase_fire(board->kbase, SLOT_START, 0, BOARD_APP_PID, (uint8_t)fence);
    if (!has_scheduler_events(board))
        return;
    tracepoints_fire(kernel, 0, BOARD_APP_PID, QUEUED, "fence=%u name=%s", fence, ring);
    tracepoints_fire(kernel, 1, 10, STARTED, "fence=%u name=%s", fence, ring);
    tracepoints_fire(kernel, 1, 10, FENCE_MADE, "driver=%s timeline=%s", board_names[board->kind],
                     board->kind == BOARD_LIMA ? "pp" : "panfrost-js-0");
}

static void end_job(struct whole_board *board)
{
    board->jobs++;
    if (has_slot_events(board))
        fake_kbase_fire(board->kbase, SLOT_STOP, 0, 0, 0);
    else if (has_scheduler_events(board))
        tracepoints_fire(board->tracepoints, 2, 0, ENDED, "fence=%u", (uint32_t)board->jobs);
    else if (board->kind == BOARD_PANTHOR && board->polls)
        tracepoints_fire(board->tracepoints, 0, 9, POLLED,
                         "dev_name=" DEVICE " busy_time=%" PRId64 " total_time=%" PRId64
                         " polling_ms=%" PRId64,
                         board->job_ns >> 7, board->period_ns >> 7, board->period_ns / MILLISECOND);
}

static void wake_in_steps(struct whole_board *board, int64_t until_ns)
{
    struct rig *rig = board->rig;
    int64_t step_ns = board->wake_step_ns;

    for (;;) {
        int64_t steps = (rig->next_pass_ns - board->started_ns + step_ns - 1) / step_ns;

        rig->next_pass_ns = board->started_ns + steps * step_ns;
        if (rig->next_pass_ns > until_ns)
            return;
        rig_run(rig, GREATER(rig->next_pass_ns - rig->now_ns, 0));
    }
}

static void pass_until(struct whole_board *board, int64_t time_ns)
{
    struct rig *rig = board->rig;

    if (board->wake_step_ns && !board->stopped)
        wake_in_steps(board, time_ns);
    int64_t next_pass_ns = rig->next_pass_ns;

    if (board->stopped)
        rig->next_pass_ns = INT64_MAX;
    if (board->utgard)
        fake_utgard_run(board->utgard, time_ns - rig->now_ns);
    else
        rig_run(rig, time_ns - rig->now_ns);
    if (board->stopped)
        rig->next_pass_ns = next_pass_ns;
    advance(board);
}

/* A frame is shown as each job starts and as it ends. */
void board_run(struct whole_board *board, int64_t ns)
{
    int64_t end_ns = board->rig->now_ns + ns;

    while (board->next_job_ns <= end_ns) {
        pass_until(board, board->next_job_ns);
        (board->working ? end_job : start_job)(board);
        flip(board);
        board->working = !board->working;
        board->next_job_ns += board->working ? board->job_ns : board->period_ns - board->job_ns;
    }
    pass_until(board, end_ns);
}

void board_reload(struct whole_board *board)
{
    struct rig *rig = board->rig;

    board->started_ns = rig->now_ns;
    assert_int_equal(monitor_reconfigure(rig->monitor, &rig->settings), 0);
    rig->next_pass_ns = monitor_step(rig->monitor);
}

void board_suspend(struct whole_board *board, int64_t ns)
{
    unsigned uevents = board->tracepoints->uevents;

    for (int cpu = 1; cpu < BOARD_CPUS; cpu++) {
        tracepoints_set_online(board->tracepoints, cpu, false);
        tracepoints_set_online(board->tracepoints, cpu, true);
    }
    board->tracepoints->uevents = uevents;
    rig_write(board->rig, "/sys/kernel/uevent_seqnum", "%u\n", uevents);
    board->rig->suspended_ns += ns;
}

void board_log_reset(struct whole_board *board)
{
    static const char *const records[BOARD_KINDS] = {
        [BOARD_PANFROST] = "3,1,5,-;panfrost " DEVICE ": gpu sched timeout, js=0\n",
        [BOARD_LIMA] = "3,1,5,-;lima " DEVICE ": gp task error int_state=0 status=aa\n",
        [BOARD_PANTHOR] = "3,1,5,-;panthor " DEVICE ": [drm] job timeout\n",
        [BOARD_KBASE_T628] = "3,1,5,-;mali " DEVICE ": Resetting GPU (allowing up to 500 ms)\n",
        [BOARD_KBASE_G610] = "3,1,5,-;mali " DEVICE ": Resetting GPU (allowing up to 500 ms)\n",
    };

    board->log_record = records[board->kind];
}
