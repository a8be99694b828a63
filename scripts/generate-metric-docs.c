/* Prints docs/metrics.md from the tables of collectors, metrics and problems. */
#include <stdio.h>
#include <stdlib.h>

#include "collectors/metrics.h"

static void print_collectors(void)
{
    printf("\n## Collectors\n\n"
           "At most %d series are served, not counting those marked *on request*, which an option "
           "asks for.\nEach collector's share of them is always kept free for it.\n\n"
           "`/metrics?collect[]=NAME` serves only the collectors named, and `exclude[]=NAME` all "
           "the others.\nEither may be repeated, but not both used. `exporter` and `gpu` always "
           "come.\n\n"
           "| Collector | Share | Covers |\n|---|---:|---|\n",
           SERIES_BUDGET);
    for (const struct collector_info *c = collector_table; c < collector_table + COLLECTOR_COUNT;
         c++)
        printf("| [`%s`](#%s) | %u | %s |\n", c->name, c->name, c->share, c->help);
}

static void print_metric(const struct metric_info *metric)
{
    static const char *const types[] = {
        [TYPE_COUNTER] = "counter",
        [TYPE_GAUGE] = "gauge",
        [TYPE_INFO] = "info",
        [TYPE_HISTOGRAM] = "histogram",
    };

    printf("| `%s` | %s | ", metric->name, types[metric->type]);
    for (const char *c = metric->labels; *c; c++)
        printf("%c%s", *c, *c == ',' ? " " : "");
    printf(" | %s%s%s |\n", metric->help, metric->flags & METRIC_ON_REQUEST ? " *On request.*" : "",
           metric->flags & METRIC_TRANSIENT ? " *Transient.*" : "");
}

static void print_metrics(enum collector_id collector)
{
    bool any = false;

    printf("\n### %s\n\n", collector_table[collector].name);
    for (const struct metric_info *m = metric_table; m < metric_table + METRIC_COUNT; m++) {
        if (m->collector != collector || (m->flags & METRIC_PRIVATE))
            continue;
        if (!any)
            printf("| Metric | Type | Labels | Meaning |\n|---|---|---|---|\n");
        any = true;
        print_metric(m);
    }
    if (!any)
        printf("It feeds the metrics of other collectors, and has none of its own.\n");
}

static void print_problems(void)
{
    static const char *const kinds[] = {
        [KIND_LACKING] = "lacking",
        [KIND_DORMANT] = "dormant",
        [KIND_BROKEN] = "broken",
    };

    printf("\n## Why something is missing\n\n"
           "These are the `reason` labels of `mali_exporter_collector_problem`. *Lacking* means "
           "that the board\nhas no such source and *dormant* that it is switched off; only "
           "*broken* is a fault.\n\n"
           "| Reason | Kind | Meaning |\n|---|---|---|\n");
    for (const struct problem_info *p = problem_table; p < problem_table + PROBLEM_COUNT; p++)
        printf("| `%s` | %s | %s |\n", p->reason, kinds[p->kind], p->meaning);
}

int main(void)
{
    printf("<!-- Made by `make docs` from collectors/*.def. Edit those. -->\n"
           "# Metrics\n\n"
           "A value that is not known has no series, and an empty label is left out. Counters "
           "start at zero\nwith the service and never fall; a *transient* one is forgotten once "
           "its subject has long been gone.\n\"The window\" is `--sampling.window` and \"the peak "
           "window\" is `--sampling.peak-window`, whoever\nscrapes and whenever. Ratios run from 0 "
           "to 1. An info metric always has the value 1.\n");
    print_collectors();
    for (enum collector_id id = 0; id < COLLECTOR_COUNT; id++)
        print_metrics(id);
    print_problems();
    return fflush(stdout) == 0 && !ferror(stdout) ? EXIT_SUCCESS : EXIT_FAILURE;
}
