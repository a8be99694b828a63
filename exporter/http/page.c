#include "exporter/http/page.h"

#include <string.h>

/* Positions among the labels of mali_gpu_info. */
enum {
    INFO_GPU,
    INFO_MODEL,
    INFO_ARCHITECTURE,
    INFO_DRIVER,
    INFO_DRIVER_VERSION,
    INFO_DEVICE,
    INFO_REPLAY,
};

static void print_escaped(const char *text, FILE *out)
{
    for (; *text; text++) {
        if (strchr("<>&\"'", *text))
            (void)fprintf(out, "&#%d;", *text);
        else
            (void)fputc(*text, out);
    }
}

static void print_gpus(const struct snapshot *snapshot, FILE *out)
{
    if (!snapshot_row_is(snapshot, snapshot_first_row(snapshot, METRIC_GPU_INFO),
                         METRIC_GPU_INFO)) {
        (void)fputs("<p>No GPU was found.</p>\n", out);
        return;
    }
    (void)fputs("<table>\n<tr><th>GPU<th>Model<th>Architecture<th>Driver<th>Version<th>Device\n",
                out);
    FOR_EACH_ROW (row, snapshot, METRIC_GPU_INFO) {
        (void)fputs("<tr>", out);
        for (unsigned label = INFO_GPU; label <= INFO_DEVICE; label++) {
            (void)fputs("<td>", out);
            print_escaped(snapshot_label(snapshot, row, label), out);
        }
        (void)fputs(*snapshot_label(snapshot, row, INFO_REPLAY) ? " (replayed)\n" : "\n", out);
    }
    (void)fputs("</table>\n", out);
}

static const char *meaning_of(const char *reason)
{
    for (unsigned i = 0; i < PROBLEM_COUNT; i++)
        if (strcmp(problem_table[i].reason, reason) == 0)
            return problem_table[i].meaning;
    return reason;
}

static void print_collector(const struct snapshot *snapshot, const char *name, FILE *out)
{
    const char *const labels[] = {name, NULL};
    const double *up = snapshot_find(snapshot, METRIC_COLLECTOR_UP, labels);
    const char *state = "off";

    if (up)
        state = *up != 0 ? "up" : "broken";
    else if (snapshot_find(snapshot, METRIC_COLLECTOR_PROBLEM, labels))
        state = "unavailable";
    (void)fprintf(out, "<tr><td>%s<td>%s<td>", name, state);
    FOR_EACH_ROW (row, snapshot, METRIC_COLLECTOR_PROBLEM) {
        if (strcmp(snapshot_label(snapshot, row, 0), name) != 0)
            continue;
        print_escaped(meaning_of(snapshot_label(snapshot, row, 1)), out);
        (void)fputc(' ', out);
    }
    (void)fputc('\n', out);
}

void page_print(const struct snapshot *snapshot, FILE *out)
{
    (void)fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<title>mali-exporter</title>\n"
                "<style>body{font-family:sans-serif}table{margin:1em 0}"
                "th,td{text-align:left;padding-right:1.5em}</style>\n"
                "<h1>mali-exporter " VERSION "</h1>\n"
                "<p><a href=\"metrics\">Metrics</a> | <a href=\"-/healthy\">Health</a></p>\n",
                out);
    if (!snapshot) {
        (void)fputs("<p>There is no recent sample.</p>\n", out);
        return;
    }
    print_gpus(snapshot, out);
    (void)fputs("<table>\n<tr><th>Collector<th>State<th>Problems\n", out);
    for (unsigned id = COLLECTOR_GPU; id < COLLECTOR_COUNT; id++)
        print_collector(snapshot, collector_table[id].name, out);
    (void)fputs("</table>\n", out);
}
