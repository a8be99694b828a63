#include "exporter/commands/top_view.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/json.h"

struct span {
    const struct readings *before, *now;
    double seconds; /* NaN with no earlier snapshot */
};

/* Series that are missing from either side are left out, as a CPU that went offline is. */
static double increase(const struct span *span, enum metric metric, const char *const *labels)
{
    const struct snapshot *now = readings_holding(span->now, metric);
    unsigned label_count = metric_label_count(metric);
    double sum = NAN;

    FOR_EACH_ROW (row, now, metric) {
        const char *own[MAX_LABELS + 1] = {NULL};

        if (!snapshot_row_matches(now, row, labels))
            continue;
        for (unsigned i = 0; i < label_count; i++)
            own[i] = snapshot_label(now, row, i);
        double step = now->values[row] - reading(span->before, metric, own);
        if (step >= 0)
            sum = (isnan(sum) ? 0 : sum) + step;
    }
    return sum;
}

static double share(double part, double whole)
{
    return whole > 0 && !isnan(part) ? LESSER(part / whole, 1) : NAN;
}

/* Until there are two snapshots, the gauge over the sampling window stands in. */
static double busy_share(const struct span *span, enum metric total, enum metric gauge,
                         const char *const *labels)
{
    double recent = share(increase(span, total, labels), span->seconds);

    return isnan(recent) ? reading(span->now, gauge, labels) : recent;
}

static void fill_loads(struct top_view *view, const struct span *span)
{
    const struct snapshot *metrics = &span->now->metrics;

    view->loads[view->load_count++] = (struct top_share){
        "busy", busy_share(span, METRIC_BUSY_SECONDS, METRIC_BUSY_RATIO, LABELS(view->gpu))};
    FOR_EACH_ROW (row, metrics, METRIC_ENGINE_SECONDS) {
        const char *engine = snapshot_label(metrics, row, 1);

        if (snapshot_row_matches(metrics, row, LABELS(view->gpu)) &&
            view->load_count < ENGINE_COUNT)
            view->loads[view->load_count++] = (struct top_share){
                engine, busy_share(span, METRIC_ENGINE_SECONDS, METRIC_ENGINE_RATIO,
                                   LABELS(view->gpu, engine))};
    }
}

static double bandwidth(const struct span *span, const char *gpu, const char *direction)
{
    double seconds = increase(span, METRIC_HWCNT_OBSERVED, LABELS(gpu));

    if (seconds > 0)
        return increase(span, METRIC_BUS_BYTES, LABELS(gpu, direction)) / seconds;
    /* The counters were not held. That means no traffic only if there was no work. */
    double busy = increase(span, METRIC_BUSY_SECONDS, LABELS(gpu));
    double gauge = reading(span->now, METRIC_BUS_RATE, LABELS(gpu, direction));
    return busy > 0 ? NAN : busy == 0 && !isnan(gauge) ? 0 : gauge;
}

static void fill_counters(struct top_view *view, const struct span *span)
{
    static const char *const units[TOP_UNITS] = {"tiler",      "shader",  "arithmetic",
                                                 "load_store", "texture", "varying"};
    const char *gpu = view->gpu;
    double active = increase(span, METRIC_ACTIVE_CYCLES, LABELS(gpu));
    double shader = increase(span, METRIC_UNIT_CYCLES, LABELS(gpu, "shader"));

    for (size_t i = 0; i < TOP_UNITS; i++)
        view->units[i] = (struct top_share){
            units[i], share(increase(span, METRIC_UNIT_CYCLES, LABELS(gpu, units[i])),
                            i < 2 ? active : shader)};
    view->read_rate = bandwidth(span, gpu, "read");
    view->write_rate = bandwidth(span, gpu, "write");
    view->l2_miss_share = share(increase(span, METRIC_BUS_TRANSACTIONS, LABELS(gpu, "read")),
                                increase(span, METRIC_L2_LOOKUPS, LABELS(gpu, "read")));
}

static void fill_board(struct top_view *view, const struct span *span)
{
    const struct snapshot *metrics = &span->now->metrics;
    const char *const *gpu = LABELS(view->gpu);
    double cpus = 0, cycles = increase(span, METRIC_CPU_CYCLES, NO_LABELS);

    view->hertz = reading(span->now, METRIC_FREQUENCY, gpu);
    view->top_hertz = reading(span->now, METRIC_FREQUENCY_MAX, gpu);
    view->celsius = reading(span->now, METRIC_TEMPERATURE, gpu);
    view->cooling_state = reading(span->now, METRIC_COOLING_STATE, gpu);
    view->watts = reading(span->now, METRIC_POWER, gpu);
    view->memory_bytes = reading(span->now, METRIC_MEMORY, gpu);
    view->frame_rate = increase(span, METRIC_FRAMES, NO_LABELS) / span->seconds;
    FOR_EACH_ROW (row, metrics, METRIC_CPU_BUSY)
        cpus++;
    view->cpu_share = share(increase(span, METRIC_CPU_BUSY, NO_LABELS), cpus * span->seconds);
    view->ipc = cycles > 0 ? increase(span, METRIC_CPU_INSTRUCTIONS, NO_LABELS) / cycles : NAN;
}

/* Larger first, and absent last. */
static int compare(double a, double b)
{
    a = isnan(a) ? -1 : a;
    b = isnan(b) ? -1 : b;
    return (a < b) - (a > b);
}

static int by_memory(const void *first, const void *second)
{
    const struct top_process *a = first, *b = second;
    int order = compare(a->memory_bytes, b->memory_bytes);

    return order ? order : compare(b->pid, a->pid);
}

static int by_gpu_time(const void *a, const void *b)
{
    int order = compare(((const struct top_process *)a)->gpu_share,
                        ((const struct top_process *)b)->gpu_share);

    return order ? order : by_memory(a, b);
}

static void fill_processes(struct top_view *view, const struct span *span, enum top_order order)
{
    const struct snapshot *rows = &span->now->private_rows;

    FOR_EACH_ROW (row, rows, METRIC_CLIENT_INFO) {
        const char *const *which =
            LABELS(view->gpu, snapshot_label(rows, row, 1), snapshot_label(rows, row, 2),
                   snapshot_label(rows, row, 3));

        if (!snapshot_row_matches(rows, row, which) || view->process_count == TOP_MAX_PROCESSES)
            continue;
        view->processes[view->process_count++] = (struct top_process){
            .pid = (int)strtol(which[1], NULL, 10),
            .app = which[2],
            .service = which[3],
            .gpu_share = share(increase(span, METRIC_CLIENT_BUSY, which), span->seconds),
            .cpu_share = increase(span, METRIC_CLIENT_CPU, which) / span->seconds,
            .memory_bytes = reading(span->now, METRIC_CLIENT_MEMORY, which),
        };
    }
    qsort(view->processes, view->process_count, sizeof(*view->processes),
          order == BY_MEMORY ? by_memory : by_gpu_time);
}

bool top_view_fill(struct top_view *view, const struct readings *before, const struct readings *now,
                   unsigned gpu, enum top_order order)
{
    const struct snapshot *metrics = &now->metrics;
    unsigned row = snapshot_first_row(metrics, METRIC_GPU_INFO) + gpu;
    int64_t passed_ns = metrics->header.elapsed_ns - before->metrics.header.elapsed_ns;
    struct span span = {before, now, passed_ns > 0 ? to_seconds(passed_ns) : NAN};

    if (!snapshot_row_is(metrics, row, METRIC_GPU_INFO))
        return false;
    view->gpu = snapshot_label(metrics, row, 0);
    const char *const *which = LABELS(view->gpu);
    view->model = reading_label(now, METRIC_GPU_INFO, which, "model");
    view->driver = reading_label(now, METRIC_GPU_INFO, which, "driver");
    view->device = reading_label(now, METRIC_GPU_INFO, which, "device");
    view->replay = *reading_label(now, METRIC_GPU_INFO, which, "replay") != '\0';
    view->busy_source = reading_label(now, METRIC_BUSY_SOURCE, which, "source");
    view->load_count = view->process_count = 0;
    fill_loads(view, &span);
    fill_counters(view, &span);
    fill_board(view, &span);
    fill_processes(view, &span, order);
    return true;
}

static void add_shares(struct json *json, const char *key, const struct top_share *shares,
                       unsigned count)
{
    json_open(json, key, '{');
    for (unsigned i = 0; i < count; i++)
        json_number(json, shares[i].name, shares[i].value);
    json_close(json, '}');
}

static void add_process(struct json *json, const struct top_process *process)
{
    json_open(json, NULL, '{');
    json_number(json, "pid", process->pid);
    json_text(json, "app", process->app);
    json_text(json, "service", process->service);
    json_number(json, "gpu_ratio", process->gpu_share);
    json_number(json, "cpu_ratio", process->cpu_share);
    json_number(json, "memory_bytes", process->memory_bytes);
    json_close(json, '}');
}

void top_view_print_json(FILE *out, const struct top_view *view, int64_t wall_ns)
{
    struct json json = {.out = out};

    json_open(&json, NULL, '{');
    json_number(&json, "time", to_seconds(wall_ns));
    json_text(&json, "gpu", view->gpu);
    json_text(&json, "model", *view->model ? view->model : NULL);
    json_number(&json, "busy_ratio", view->loads[0].value);
    add_shares(&json, "engines", view->loads + 1, view->load_count - 1);
    add_shares(&json, "units", view->units, TOP_UNITS);
    json_number(&json, "frequency_hertz", view->hertz);
    json_number(&json, "temperature_celsius", view->celsius);
    json_number(&json, "power_watts", view->watts);
    json_number(&json, "memory_bytes", view->memory_bytes);
    json_number(&json, "read_bytes_per_second", view->read_rate);
    json_number(&json, "write_bytes_per_second", view->write_rate);
    json_number(&json, "l2_read_miss_ratio", view->l2_miss_share);
    json_number(&json, "frames_per_second", view->frame_rate);
    json_number(&json, "cpu_busy_ratio", view->cpu_share);
    json_number(&json, "cpu_instructions_per_cycle", view->ipc);
    json_open(&json, "processes", '[');
    for (unsigned i = 0; i < view->process_count; i++)
        add_process(&json, &view->processes[i]);
    json_close(&json, ']');
    json_close(&json, '}');
    (void)fputc('\n', out);
}
