/* doctor: what works on this board, and the cure for what does not. It changes nothing. */
#include <stdlib.h>
#include <string.h>

#include "common/json.h"
#include "common/log.h"
#include "common/text.h"
#include "exporter/commands/commands.h"
#include "exporter/commands/diagnosis.h"
#include "exporter/commands/output.h"
#include "exporter/commands/session.h"

#define PAGE_WIDTH 79
#define MARGIN 8
/* Long enough for the sources that measure by the second. */
#define WATCH_TIME (1200 * MILLISECOND)

static const char *const verdicts[] = {
    [VERDICT_WORKING] = "working",
    [VERDICT_PARTLY] = "partly",
    [VERDICT_MISSING] = "missing",
    [VERDICT_OFF] = "off",
};

static const char *const system_labels[] = {"board", "kernel", "release"};
static const char *const gpu_labels[] = {"gpu",    "model",          "architecture",
                                         "driver", "driver_version", "device"};

static void print_fact(FILE *out, const char *title, const char *text)
{
    char printable[512];

    (void)text_make_printable(printable, sizeof(printable), text && *text ? text : "unknown");
    (void)fprintf(out, "%-15s%s\n", title, printable);
}

static void print_gpu(FILE *out, const struct readings *readings, const char *gpu)
{
    const char *const *which = LABELS(gpu);
    const char *model = reading_label(readings, METRIC_GPU_INFO, which, "model");
    const char *cores = reading_label(readings, METRIC_GPU_DETAIL, which, "cores");
    char title[16], text[512];

    (void)text_format(title, sizeof(title), "GPU %s", gpu);
    (void)text_format(text, sizeof(text), "%s%s%s at %s", *model ? model : "unnamed",
                      cores && *cores ? " MP" : "", cores ? cores : "",
                      reading_label(readings, METRIC_GPU_INFO, which, "device"));
    print_fact(out, title, text);
    (void)text_format(text, sizeof(text), "%s %s",
                      reading_label(readings, METRIC_GPU_INFO, which, "driver"),
                      reading_label(readings, METRIC_GPU_INFO, which, "driver_version"));
    print_fact(out, "Driver", text_trim(text));
}

/* Commands stay on one line, so that they can be pasted. */
static void print_paragraphs(FILE *out, const char *title, const char *text)
{
    while (*text) {
        size_t length = strcspn(text, "\n");
        const char *blank = *text != ' ' && length > PAGE_WIDTH - MARGIN
                                ? memrchr(text, ' ', PAGE_WIDTH - MARGIN + 1)
                                : NULL;

        length = blank ? (size_t)(blank - text) : length;
        (void)fprintf(out, "%*s %s%.*s\n", MARGIN - 1, title, *text == ' ' ? " " : "", (int)length,
                      text);
        text += length + (text[length] != '\0');
        title = "";
    }
}

static void print_finding(FILE *out, const struct finding *finding, bool cure_was_given)
{
    const struct problem_info *problem = &problem_table[finding->problem];
    char text[512], printable[512];

    (void)text_format(text, sizeof(text), "%s (%s%s%s)", problem->meaning, problem->reason,
                      *finding->detail ? ": " : "", finding->detail);
    (void)text_make_printable(printable, sizeof(printable), text);
    print_paragraphs(out, "Why:", printable);
    print_paragraphs(out, "Cure:", cure_was_given ? "As above." : finding->cure->steps);
    if (finding->cure->cost && !cure_was_given)
        print_paragraphs(out, "Cost:", finding->cure->cost);
}

static void print_text(FILE *out, const struct readings *readings, const struct settings *settings)
{
    struct diagnosis diagnosis;
    bool gpu_cure_given = false;

    print_fact(out, "Board", reading_label(readings, METRIC_SYSTEM_INFO, NO_LABELS, "board"));
    print_fact(out, "Kernel", reading_label(readings, METRIC_SYSTEM_INFO, NO_LABELS, "kernel"));
    FOR_EACH_ROW (row, &readings->metrics, METRIC_GPU_INFO)
        print_gpu(out, readings, snapshot_label(&readings->metrics, row, 0));
    (void)fputc('\n', out);
    for (size_t topic = 0; diagnose(topic, readings, settings, &diagnosis); topic++) {
        const struct finding *findings = diagnosis.findings;

        (void)fprintf(out, "%-15s%s%s%s", diagnosis.title, verdicts[diagnosis.verdict],
                      *diagnosis.evidence ? ", " : "", diagnosis.evidence);
        if (gpu_cure_given && diagnosis.finding_count == 1 && findings->problem == PROBLEM_NO_GPU) {
            (void)fputs(", as there is no GPU\n", out);
            continue;
        }
        (void)fputc('\n', out);
        for (size_t i = 0; i < diagnosis.finding_count; i++) {
            print_finding(out, &findings[i], i > 0 && findings[i].cure == findings[i - 1].cure);
            gpu_cure_given |= findings[i].problem == PROBLEM_NO_GPU;
        }
    }
}

static void add_labels(struct json *json, const struct readings *readings, enum metric metric,
                       const char *const *which, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *value = reading_label(readings, metric, which, names[i]);

        json_text(json, names[i], value && *value ? value : NULL);
    }
}

static void add_diagnosis(struct json *json, const struct diagnosis *diagnosis)
{
    json_open(json, diagnosis->key, '{');
    json_text(json, "state", verdicts[diagnosis->verdict]);
    json_text(json, "note", *diagnosis->evidence ? diagnosis->evidence : NULL);
    json_open(json, "problems", '[');
    for (size_t i = 0; i < diagnosis->finding_count; i++) {
        const struct finding *finding = &diagnosis->findings[i];

        json_open(json, NULL, '{');
        json_text(json, "collector", collector_table[finding->collector].name);
        json_text(json, "reason", problem_table[finding->problem].reason);
        json_text(json, "detail", finding->detail);
        json_text(json, "cure", finding->cure->steps);
        json_text(json, "cost", finding->cure->cost);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
}

static void print_json(FILE *out, const struct readings *readings, const struct settings *settings)
{
    struct json json = {.out = out};
    struct diagnosis diagnosis;

    json_open(&json, NULL, '{');
    add_labels(&json, readings, METRIC_SYSTEM_INFO, NO_LABELS, system_labels,
               COUNT_OF(system_labels));
    json_open(&json, "gpus", '[');
    FOR_EACH_ROW (row, &readings->metrics, METRIC_GPU_INFO) {
        json_open(&json, NULL, '{');
        add_labels(&json, readings, METRIC_GPU_INFO,
                   LABELS(snapshot_label(&readings->metrics, row, 0)), gpu_labels,
                   COUNT_OF(gpu_labels));
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_open(&json, "features", '{');
    for (size_t topic = 0; diagnose(topic, readings, settings, &diagnosis); topic++)
        add_diagnosis(&json, &diagnosis);
    json_close(&json, '}');
    json_close(&json, '}');
    (void)fputc('\n', out);
}

static int examine(const struct settings *given, struct readings *readings)
{
    struct settings settings = *given;
    struct session session = {.plan.env.look_only = true};

    settings.sampling_interval = SECOND;
    settings.sampling_window = settings.sampling_peak_window = 60 * SECOND;
    settings.duration = WATCH_TIME;
    int result = session_open(&session, &settings, false);
    if (result == 0)
        result = session_start(&session, readings_keep, readings);
    if (result == 0)
        (void)session_run(&session, NULL);
    session_close(&session);
    return result;
}

int doctor_main(const struct invocation *invocation)
{
    const struct settings *settings = &invocation->settings;
    struct readings *readings = calloc(1, sizeof(*readings));
    FILE *out = NULL;
    int status = EXIT_FAILURE;

    /* The report has every problem that would be logged. */
    if (settings->log_level != LOG_LEVEL_DEBUG)
        log_configure(LOG_LEVEL_ERROR, false);
    if (readings && examine(settings, readings) == 0)
        out = output_open(settings->output);
    if (out) {
        (settings->json ? print_json : print_text)(out, readings, settings);
        if (output_close(out, settings->output) == 0 &&
            reading(readings, METRIC_GPUS, NO_LABELS) > 0)
            status = EXIT_SUCCESS;
    }
    free(readings);
    return status;
}
