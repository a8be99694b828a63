#include "collectors/hwcnt/signals.h"

#include <math.h>
#include <stdlib.h>

#include "collectors/hwcnt/selection.h"

enum signal_kind {
    TOTAL,
    RATE,  /* the formula over the seconds */
    RATIO, /* the formula over the divisor */
    SHARE, /* the same, and at most 1 */
};

struct signal {
    enum metric metric;
    enum signal_kind kind;
    const char *label, *formula, *divisor;
};

/* A GPU that lacks an identity has no such series. */
static const struct signal signal_table[] = {
    {METRIC_ACTIVE_CYCLES, TOTAL, NULL, "gpu_active_cycles", NULL},
    {METRIC_BUS_BYTES, TOTAL, "read", "ext_bus_read_bytes", NULL},
    {METRIC_BUS_BYTES, TOTAL, "write", "ext_bus_write_bytes", NULL},
    {METRIC_BUS_RATE, RATE, "read", "ext_bus_read_bytes", NULL},
    {METRIC_BUS_RATE, RATE, "write", "ext_bus_write_bytes", NULL},
    {METRIC_PIXELS, TOTAL, NULL, "gpu_pixels", NULL},
    {METRIC_PRIMITIVES, TOTAL, "visible", "geom_visible_prims", NULL},
    {METRIC_PRIMITIVES, TOTAL, "culled", "geom_total_cull_prims", NULL},

    {METRIC_UNIT_RATIO, SHARE, "tiler", "tiler_active_cycles", "gpu_active_cycles"},
    {METRIC_UNIT_RATIO, SHARE, "shader", "core_active_cycles / CORES", "gpu_active_cycles"},
    {METRIC_UNIT_RATIO, SHARE, "arithmetic", "alu_issue_cycles", "core_active_cycles"},
    {METRIC_UNIT_RATIO, SHARE, "load_store", "ls_issue_cycles", "core_active_cycles"},
    {METRIC_UNIT_RATIO, SHARE, "texture", "tex_issue_cycles", "core_active_cycles"},
    {METRIC_UNIT_RATIO, SHARE, "varying", "var_issue_cycles", "core_active_cycles"},
    {METRIC_L2_MISS_RATIO, SHARE, "read", "ext_bus_reads", "l2_read_lookups"},
    {METRIC_L2_MISS_RATIO, SHARE, "write", "ext_bus_writes", "l2_write_lookups"},
    {METRIC_OVERDRAW, RATIO, NULL, "frag_threads", "gpu_pixels"},
    {METRIC_CULLED_RATIO, SHARE, NULL, "geom_total_cull_prims", "geom_total_prims"},

    {METRIC_ENGINE_CYCLES, TOTAL, "fragment", "frag_queue_active_cycles", NULL},
    {METRIC_ENGINE_CYCLES, TOTAL, "vertex_compute", "nonfrag_queue_active_cycles", NULL},
    {METRIC_ENGINE_CYCLES, TOTAL, "vertex", "vertex_queue_active_cycles", NULL},
    {METRIC_ENGINE_CYCLES, TOTAL, "compute", "compute_queue_active_cycles", NULL},
    {METRIC_UNIT_CYCLES, TOTAL, "interrupt", "gpu_irq_active_cycles", NULL},
    {METRIC_UNIT_CYCLES, TOTAL, "tiler", "tiler_active_cycles", NULL},
    {METRIC_UNIT_CYCLES, TOTAL, "core", "core_any_active_cycles / CORES", NULL},
    {METRIC_UNIT_CYCLES, TOTAL, "core_fragment", "frag_active_cycles / CORES", NULL},
    {METRIC_UNIT_CYCLES, TOTAL, "core_vertex_compute", "nonfrag_active_cycles / CORES", NULL},
    {METRIC_UNIT_CYCLES, TOTAL, "shader", "core_active_cycles / CORES", NULL},
    {METRIC_UNIT_CYCLES, TOTAL, "arithmetic", "alu_issue_cycles / CORES", NULL},
    {METRIC_UNIT_CYCLES, TOTAL, "load_store", "ls_issue_cycles / CORES", NULL},
    {METRIC_UNIT_CYCLES, TOTAL, "texture", "tex_issue_cycles / CORES", NULL},
    {METRIC_UNIT_CYCLES, TOTAL, "varying", "var_issue_cycles / CORES", NULL},
    {METRIC_HARDWARE_JOBS, TOTAL, "fragment", "frag_queue_jobs", NULL},
    {METRIC_HARDWARE_JOBS, TOTAL, "vertex_compute", "nonfrag_queue_jobs", NULL},
    {METRIC_TASKS, TOTAL, "fragment", "frag_queue_tasks", NULL},
    {METRIC_TASKS, TOTAL, "vertex_compute", "nonfrag_queue_tasks", NULL},
    {METRIC_SHADER_THREADS, TOTAL, "fragment", "frag_threads", NULL},
    {METRIC_SHADER_THREADS, TOTAL, "vertex_compute", "nonfrag_threads", NULL},

    {METRIC_L2_LOOKUPS, TOTAL, "read", "l2_read_lookups", NULL},
    {METRIC_L2_LOOKUPS, TOTAL, "write", "l2_write_lookups", NULL},
    {METRIC_BUS_TRANSACTIONS, TOTAL, "read", "ext_bus_reads", NULL},
    {METRIC_BUS_TRANSACTIONS, TOTAL, "write", "ext_bus_writes", NULL},
    {METRIC_BUS_STALLS, TOTAL, "read", "ext_bus_read_stall_cycles / L2_SLICES", NULL},
    {METRIC_BUS_STALLS, TOTAL, "write", "ext_bus_write_stall_cycles / L2_SLICES", NULL},
    {METRIC_QUADS, TOTAL, NULL, "frag_rast_quads", NULL},
    {METRIC_QUADS_KILLED, TOTAL, "early", "frag_ezs_kill_quads", NULL},
    {METRIC_QUADS_KILLED, TOTAL, "late", "frag_lzs_kill_quads", NULL},
    {METRIC_TILES, TOTAL, NULL, "frag_tile_kill_candidates", NULL},
    {METRIC_TILES_UNCHANGED, TOTAL, NULL, "frag_tile_kills", NULL},
    {METRIC_MMU_LOOKUPS, TOTAL, NULL, "mmu_lookups", NULL},
    {METRIC_BUS_READ_BEATS, TOTAL, "0-127", "ext_bus_read_latency_0", NULL},
    {METRIC_BUS_READ_BEATS, TOTAL, "128-191", "ext_bus_read_latency_128", NULL},
    {METRIC_BUS_READ_BEATS, TOTAL, "192-255", "ext_bus_read_latency_192", NULL},
    {METRIC_BUS_READ_BEATS, TOTAL, "256-319", "ext_bus_read_latency_256", NULL},
    {METRIC_BUS_READ_BEATS, TOTAL, "320-383", "ext_bus_read_latency_320", NULL},
    {METRIC_BUS_READ_BEATS, TOTAL, "384+", "ext_bus_read_latency_384", NULL},
};

static const char *const engine_cycles[ENGINE_COUNT] = {
    [ENGINE_ANY] = "gpu_active_cycles",
    [ENGINE_FRAGMENT] = "frag_queue_active_cycles",
    [ENGINE_VERTEX] = "vertex_queue_active_cycles",
    [ENGINE_COMPUTE] = "compute_queue_active_cycles",
    [ENGINE_VERTEX_COMPUTE] = "nonfrag_queue_active_cycles",
};

/* A signal or raw counter of this GPU. The slots are places among the decoded values. */
struct series {
    enum metric metric;
    enum signal_kind kind;
    int slot, divisor_slot;
    const char *labels[3];
};

struct hwcnt_signals {
    struct hwcnt_decoder *decoder;
    const double *values;
    int engine_slots[ENGINE_COUNT], jobs_slot; /* negative if absent */
    size_t count;
    struct series series[];
};

static void add_signal(struct hwcnt_signals *signals, const struct signal *signal)
{
    const char *divisor = signal->divisor ? signal->divisor : "SECONDS";
    struct series series = {
        .metric = signal->metric,
        .kind = signal->kind,
        .slot = hwcnt_decoder_compile(signals->decoder, signal->formula),
        .divisor_slot = hwcnt_decoder_compile(signals->decoder, divisor),
        .labels = {signal->label},
    };

    if (series.slot >= 0 && series.divisor_slot >= 0)
        signals->series[signals->count++] = series;
}

static void add_raw(struct hwcnt_signals *signals, const struct gpu_model *model, unsigned number)
{
    struct hwcnt_counter counter = gpu_model_counter(model, number);

    signals->series[signals->count++] = (struct series){
        .metric = METRIC_HWCNT_RAW,
        .kind = TOTAL,
        .slot = (int)number,
        .divisor_slot = (int)number,
        .labels = {hwcnt_block_name(counter.block), counter.name},
    };
}

static void compile_all(struct hwcnt_signals *signals, const struct gpu_model *model,
                        const struct hwcnt_selection *raw)
{
    for (size_t i = 0; i < COUNT_OF(signal_table); i++)
        add_signal(signals, &signal_table[i]);
    for (unsigned i = 0; i < raw->count; i++)
        add_raw(signals, model, raw->counters[i]);
    for (unsigned engine = 0; engine < ENGINE_COUNT; engine++)
        signals->engine_slots[engine] =
            engine_cycles[engine] ? hwcnt_decoder_compile(signals->decoder, engine_cycles[engine])
                                  : -1;
    signals->jobs_slot =
        hwcnt_decoder_compile(signals->decoder, "frag_queue_jobs + nonfrag_queue_jobs");
}

struct hwcnt_signals *hwcnt_signals_new(const struct gpu_model *model, struct hwcnt_shape shape,
                                        const char *raw_list, struct report *report)
{
    struct hwcnt_selection raw;

    hwcnt_select(&raw, model, raw_list);
    if (raw.unknown_count > 0)
        report_problem(report, PROBLEM_UNKNOWN_COUNTER,
                       "this GPU has no counter %s%s; did you mean %s?", raw.unknown,
                       raw.unknown_count > 1 ? ", among others" : "", raw.nearest);

    struct hwcnt_signals *signals =
        calloc(1, sizeof *signals + (COUNT_OF(signal_table) + raw.count) * sizeof(struct series));
    if (signals)
        signals->decoder = hwcnt_decoder_new(model, shape);
    if (!signals || !signals->decoder) {
        free(signals);
        return NULL;
    }
    compile_all(signals, model, &raw);
    return signals;
}

void hwcnt_signals_free(struct hwcnt_signals *signals)
{
    if (signals)
        hwcnt_decoder_free(signals->decoder);
    free(signals);
}

bool hwcnt_signals_decode(struct hwcnt_signals *signals, const struct hwcnt_sums *sums,
                          double seconds)
{
    const double *values = signals->values = hwcnt_decode(signals->decoder, sums, seconds);
    double all = 0;

    for (size_t i = 0; i < signals->count; i++)
        all += values[signals->series[i].slot] + values[signals->series[i].divisor_slot];
    return isfinite(all);
}

/* Counters are not latched at one instant, so a difference of two can fall below zero. */
static double count_at(const struct hwcnt_signals *signals, int slot)
{
    return signals->values[slot] < 0 ? 0 : signals->values[slot];
}

static void report_series(const struct series *series, double value, double divisor,
                          struct report *report)
{
    if (series->kind == TOTAL)
        report_increase(report, series->metric, series->labels, value);
    else if (series->kind == SHARE)
        report_share(report, series->metric, series->labels, value, divisor);
    else
        report_ratio(report, series->metric, series->labels, value, divisor);
}

void hwcnt_signals_report(const struct hwcnt_signals *signals, struct report *report)
{
    report_labels_are_constant(report, true);
    for (const struct series *s = signals->series; s < signals->series + signals->count; s++)
        report_series(s, count_at(signals, s->slot), count_at(signals, s->divisor_slot), report);
    report_labels_are_constant(report, false);
}

void hwcnt_signals_report_nothing(const struct hwcnt_signals *signals, double asleep_seconds,
                                  struct report *report)
{
    for (const struct series *s = signals->series; s < signals->series + signals->count; s++)
        report_series(s, 0, s->kind == RATE ? asleep_seconds : 0, report);
}

bool hwcnt_signals_cycles(const struct hwcnt_signals *signals, struct busy_span *span)
{
    for (unsigned engine = 0; engine < ENGINE_COUNT; engine++) {
        if (signals->engine_slots[engine] < 0)
            continue;
        span->busy[engine] = count_at(signals, signals->engine_slots[engine]);
        if (!isfinite(span->busy[engine]))
            return false;
        if (engine != ENGINE_ANY)
            span->engines |= ENGINE_BIT(engine);
    }
    return signals->engine_slots[ENGINE_ANY] >= 0;
}

bool hwcnt_signals_work(const struct hwcnt_signals *signals, struct hold_work *work)
{
    if (signals->engine_slots[ENGINE_ANY] < 0 || signals->jobs_slot < 0)
        return false;
    work->cycles = count_at(signals, signals->engine_slots[ENGINE_ANY]);
    work->jobs = count_at(signals, signals->jobs_slot);
    return isfinite(work->cycles + work->jobs);
}
