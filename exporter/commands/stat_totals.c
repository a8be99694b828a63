/* stat's totals, each with a derived figure beside it. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "collectors/report.h"
#include "common/clock.h"
#include "common/json.h"
#include "common/text.h"
#include "common/units.h"
#include "exporter/commands/stat.h"

#define MAX_LINES 32

struct figure {
    const char *key; /* in JSON */
    const char *words;
    enum unit unit;
    double value;
};

struct summary {
    const struct readings *readings;
    const char *gpu, *model, *busiest_unit;
    size_t count;
    struct line {
        struct figure total, derived;
    } lines[MAX_LINES];
};

static double get(const struct summary *summary, enum metric metric, const char *label)
{
    return reading_sum(summary->readings, metric, LABELS(summary->gpu, label));
}

static void add(struct summary *summary, struct figure total, struct figure derived)
{
    summary->lines[summary->count++] = (struct line){total, derived};
}

#define FIGURE(...) ((struct figure){__VA_ARGS__})
#define NOTHING FIGURE(NULL, NULL, UNIT_PLAIN, NAN)

static double elapsed_seconds(const struct readings *readings)
{
    return to_seconds(readings->metrics.header.elapsed_ns);
}

/* The cycles that the clock offered, as the governor moved it. */
static double available_cycles(const struct summary *summary)
{
    const struct snapshot *metrics = &summary->readings->metrics;
    double cycles = 0, seconds = 0;

    FOR_EACH_ROW (row, metrics, METRIC_FREQUENCY_SECONDS) {
        if (snapshot_row_matches(metrics, row, LABELS(summary->gpu))) {
            cycles += strtod(snapshot_label(metrics, row, 1), NULL) * metrics->values[row];
            seconds += metrics->values[row];
        }
    }
    return seconds > 0 ? cycles / seconds * get(summary, METRIC_HWCNT_OBSERVED, NULL) : NAN;
}

static double find_busiest_unit(struct summary *summary)
{
    const struct snapshot *metrics = &summary->readings->metrics;
    double most = NAN;

    FOR_EACH_ROW (row, metrics, METRIC_UNIT_RATIO) {
        const char *unit = snapshot_label(metrics, row, 1);
        /* The parts of a core are shares of the shader's time, and the tiler of the GPU's. */
        double share = metrics->values[row] *
                       (strcmp(unit, "tiler") ? get(summary, METRIC_UNIT_RATIO, "shader") : 1);

        if (snapshot_row_matches(metrics, row, LABELS(summary->gpu)) &&
            strcmp(unit, "shader") != 0 && !isnan(share) && !(share <= most)) {
            most = share;
            summary->busiest_unit = unit;
        }
    }
    return most;
}

static void add_time(struct summary *s)
{
    static const char *const engine_keys[ENGINE_COUNT] = {
        [ENGINE_FRAGMENT] = "fragment_seconds", [ENGINE_VERTEX] = "vertex_seconds",
        [ENGINE_COMPUTE] = "compute_seconds",   [ENGINE_VERTEX_COMPUTE] = "vertex_compute_seconds",
        [ENGINE_RENDER] = "render_seconds",     [ENGINE_COPY] = "copy_seconds",
        [ENGINE_VIDEO] = "video_seconds"};
    double busy = get(s, METRIC_BUSY_SECONDS, NULL), jobs = get(s, METRIC_JOBS, NULL);

    add(s, FIGURE("busy_seconds", "busy", UNIT_SECONDS, busy),
        FIGURE("busy_ratio", "of the time", UNIT_PERCENT, get(s, METRIC_BUSY_RATIO, NULL)));
    for (int engine = ENGINE_ANY + 1; engine < ENGINE_COUNT; engine++) {
        const char *name = engine_names[engine];

        if (!isnan(get(s, METRIC_ENGINE_SECONDS, name)))
            add(s,
                FIGURE(engine_keys[engine], name, UNIT_SECONDS,
                       get(s, METRIC_ENGINE_SECONDS, name)),
                FIGURE(NULL, "of the time", UNIT_PERCENT, get(s, METRIC_ENGINE_RATIO, name)));
    }
    if (isnan(jobs))
        jobs = get(s, METRIC_HARDWARE_JOBS, NULL);
    add(s, FIGURE("jobs", "jobs", UNIT_COUNT, jobs),
        FIGURE(NULL, "ms each", UNIT_PLAIN, 1000 * busy / jobs));
}

static void add_work(struct summary *s)
{
    double cycles = get(s, METRIC_ACTIVE_CYCLES, NULL), available = available_cycles(s);

    add(s, FIGURE("active_cycles", "active cycles", UNIT_COUNT, cycles),
        FIGURE("active_cycles_ratio", "of the available cycles", UNIT_PERCENT, cycles / available));
    add(s, FIGURE("available_cycles", "available cycles", UNIT_COUNT, available),
        FIGURE("mean_clock_hertz", "mean clock", UNIT_HERTZ,
               available / get(s, METRIC_HWCNT_OBSERVED, NULL)));
    add(s, FIGURE("primitives", "primitives in", UNIT_COUNT, get(s, METRIC_PRIMITIVES, NULL)),
        NOTHING);
    add(s, FIGURE("primitives_culled", "culled", UNIT_COUNT, get(s, METRIC_PRIMITIVES, "culled")),
        FIGURE("culled_ratio", "of the primitives", UNIT_PERCENT,
               get(s, METRIC_CULLED_RATIO, NULL)));
    add(s,
        FIGURE("primitives_visible", "visible", UNIT_COUNT, get(s, METRIC_PRIMITIVES, "visible")),
        NOTHING);
    add(s, FIGURE("pixels", "pixels", UNIT_COUNT, get(s, METRIC_PIXELS, NULL)),
        FIGURE("overdraw", "overdraw", UNIT_PLAIN, get(s, METRIC_OVERDRAW, NULL)));
}

static void add_memory(struct summary *s)
{
    add(s, FIGURE("read_bytes", "read from memory", UNIT_BYTES, get(s, METRIC_BUS_BYTES, "read")),
        FIGURE("read_bytes_per_second", "", UNIT_BYTES_PER_SECOND,
               get(s, METRIC_BUS_RATE, "read")));
    add(s,
        FIGURE("write_bytes", "written to memory", UNIT_BYTES, get(s, METRIC_BUS_BYTES, "write")),
        FIGURE("write_bytes_per_second", "", UNIT_BYTES_PER_SECOND,
               get(s, METRIC_BUS_RATE, "write")));
    add(s, FIGURE("l2_reads", "L2 reads", UNIT_COUNT, get(s, METRIC_L2_LOOKUPS, "read")),
        FIGURE("l2_read_miss_ratio", "missed", UNIT_PERCENT, get(s, METRIC_L2_MISS_RATIO, "read")));
    add(s, FIGURE("l2_writes", "L2 writes", UNIT_COUNT, get(s, METRIC_L2_LOOKUPS, "write")),
        FIGURE("l2_write_miss_ratio", "missed", UNIT_PERCENT,
               get(s, METRIC_L2_MISS_RATIO, "write")));
}

static void summarize(struct summary *s, const struct readings *readings, unsigned info_row)
{
    *s = (struct summary){.readings = readings,
                          .gpu = snapshot_label(&readings->metrics, info_row, 0)};
    s->model = reading_label(readings, METRIC_GPU_INFO, LABELS(s->gpu), "model");
    double joules = get(s, METRIC_ENERGY, NULL), busiest = find_busiest_unit(s);

    add_time(s);
    add_work(s);
    add_memory(s);
    add(s, FIGURE("busiest_unit_ratio", "busiest unit", UNIT_PERCENT, busiest), NOTHING);
    add(s, FIGURE("energy_joules", "energy", UNIT_JOULES, joules),
        FIGURE("mean_watts", "on average", UNIT_WATTS, joules / elapsed_seconds(readings)));
}

static void print_line(FILE *out, const struct summary *summary, const struct line *line)
{
    const struct figure *total = &line->total, *derived = &line->derived;
    bool names_unit = strcmp(total->key, "busiest_unit_ratio") == 0 && summary->busiest_unit;
    bool has_note = names_unit || isfinite(derived->value);

    (void)fprintf(out, "%20s  %-*s", with_unit(total->value, total->unit).text, has_note ? 20 : 0,
                  total->words);
    if (names_unit)
        (void)fprintf(out, "# %10s in the active cycles", summary->busiest_unit);
    else if (has_note)
        (void)fprintf(out, "# %10s%s%s", with_unit(derived->value, derived->unit).text,
                      *derived->words ? " " : "", derived->words);
    (void)fputc('\n', out);
}

static void print_raw_counters(FILE *out, const struct summary *summary)
{
    const struct snapshot *metrics = &summary->readings->metrics;
    double seconds = get(summary, METRIC_HWCNT_OBSERVED, NULL);

    FOR_EACH_ROW (row, metrics, METRIC_HWCNT_RAW)
        if (snapshot_row_matches(metrics, row, LABELS(summary->gpu)))
            (void)fprintf(out, "%20s  %-19s # %10s a second\n",
                          with_unit(metrics->values[row], UNIT_COUNT).text,
                          snapshot_label(metrics, row, 2),
                          with_unit(metrics->values[row] / seconds, UNIT_COUNT).text);
}

static void print_gpu(FILE *out, const struct summary *summary, const struct stat_run *run)
{
    double coverage = get(summary, METRIC_HWCNT_COVERAGE, NULL);
    char model[128], program[128];
    bool lacking = false;

    (void)text_make_printable(model, sizeof(model), *summary->model ? summary->model : "unnamed");
    (void)text_make_printable(program, sizeof(program), run->child ? run->child[0] : "");
    (void)fprintf(out, "\n GPU %s (%s), system-wide: the work of all processes%s%s%s\n\n",
                  summary->gpu, model, run->child ? " while " : "", program,
                  run->child ? " ran" : "");
    for (size_t i = 0; i < summary->count; i++) {
        print_line(out, summary, &summary->lines[i]);
        lacking |= isnan(summary->lines[i].total.value);
    }
    print_raw_counters(out, summary);
    if (coverage < 0.99)
        (void)fprintf(out, "\n The counters saw only %s of the busy time.\n",
                      with_unit(coverage, UNIT_PERCENT).text);
    if (lacking)
        (void)fputs(
            "\n A dash is a figure that cannot be had here. mali-exporter doctor says why.\n", out);
}

void stat_print_totals(FILE *out, const struct readings *readings, const struct stat_run *run)
{
    struct summary summary;

    FOR_EACH_ROW (row, &readings->metrics, METRIC_GPU_INFO) {
        summarize(&summary, readings, row);
        print_gpu(out, &summary, run);
    }
    (void)fprintf(out, "\n%20s  elapsed\n\n",
                  with_unit(elapsed_seconds(readings), UNIT_SECONDS).text);
}

static void print_gpu_as_json(struct json *json, const struct summary *summary)
{
    const struct snapshot *metrics = &summary->readings->metrics;

    json_open(json, NULL, '{');
    json_text(json, "gpu", summary->gpu);
    json_text(json, "model", *summary->model ? summary->model : NULL);
    json_text(json, "busy_source",
              reading_label(summary->readings, METRIC_BUSY_SOURCE, LABELS(summary->gpu), "source"));
    for (const struct line *line = summary->lines; line < summary->lines + summary->count; line++) {
        json_number(json, line->total.key, line->total.value);
        if (line->derived.key)
            json_number(json, line->derived.key, line->derived.value);
    }
    json_text(json, "busiest_unit", summary->busiest_unit);
    json_number(json, "counted_seconds", get(summary, METRIC_HWCNT_OBSERVED, NULL));
    json_open(json, "counters", '{');
    FOR_EACH_ROW (row, metrics, METRIC_HWCNT_RAW)
        if (snapshot_row_matches(metrics, row, LABELS(summary->gpu)))
            json_number(json, snapshot_label(metrics, row, 2), metrics->values[row]);
    json_close(json, '}');
    json_close(json, '}');
}

void stat_print_totals_as_json(FILE *out, const struct readings *readings,
                               const struct stat_run *run)
{
    struct json json = {.out = out};
    struct summary summary;

    json_open(&json, NULL, '{');
    json_text(&json, "scope", "system-wide");
    json_number(&json, "elapsed_seconds", elapsed_seconds(readings));
    json_number(&json, "exit_status", run->child ? run->status : NAN);
    json_open(&json, "gpus", '[');
    FOR_EACH_ROW (row, &readings->metrics, METRIC_GPU_INFO) {
        summarize(&summary, readings, row);
        print_gpu_as_json(&json, &summary);
    }
    json_close(&json, ']');
    json_close(&json, '}');
    (void)fputc('\n', out);
}
