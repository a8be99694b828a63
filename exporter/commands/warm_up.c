#include "exporter/commands/warm_up.h"

#include <errno.h>
#include <string.h>

#include "common/log.h"
#include "common/text.h"
#include "exporter/commands/diagnosis.h"
#include "exporter/core/busy.h"
#include "exporter/service/loans.h"

static void log_lines(const char *title, const char *text)
{
    for (const char *line = text; line; line = text_next_line(line), title = "")
        log_error("%s%.*s", title, (int)strcspn(line, "\n"), line);
}

bool explain_missing(const struct readings *readings, enum metric missing)
{
    enum collector_id collector = metric_table[missing].collector;
    const char *driver = reading_label(readings, METRIC_GPU_INFO, NO_LABELS, "driver");
    bool any = false;

    for (enum problem problem = 0; problem < PROBLEM_COUNT; problem++) {
        const char *detail = reading_problem(readings, collector, problem);

        if (!detail || !problem_can_explain(problem, missing))
            continue;
        log_error("%s (%s)", problem_table[problem].meaning,
                  *detail ? detail : problem_table[problem].reason);
        const struct cure *cure = cure_for(collector, problem, driver ? driver : "");
        log_lines("cure: ", cure->steps);
        log_lines("cost: ", cure->cost);
        any = true;
    }
    return any;
}

static bool jobs_give_busy_time(const struct recording *recording)
{
    return recording->session.settings.gpu_busy_sources & 1U << BUSY_JOBS &&
           snapshot_find(&recording->readings.metrics, METRIC_JOBS, NO_LABELS);
}

int warm_up_add_stand_ins(struct recording *recording, const struct settings *asked)
{
    struct session *session = &recording->session;
    bool *on = session->settings.collector_on;
    bool for_busy =
        selection_has_busy_time(&recording->selection) && !jobs_give_busy_time(recording);
    bool for_clock = recording->selection.wants[METRIC_FREQUENCY] == DEMANDED &&
                     !metric_is_available(METRIC_FREQUENCY, &recording->readings.metrics);
    bool hwcnt = for_busy && asked->collector_on[COLLECTOR_HWCNT] && !on[COLLECTOR_HWCNT];
    bool apps =
        (for_busy || for_clock) && asked->collector_on[COLLECTOR_APPS] && !on[COLLECTOR_APPS];

    if (hwcnt)
        session->loan = loans_borrow(asked->path_runtime);
    on[COLLECTOR_HWCNT] |= hwcnt;
    on[COLLECTOR_APPS] |= apps;
    return hwcnt || apps ? monitor_reconfigure(session->monitor, &session->settings) : 0;
}

static bool is_off(const struct recording *recording, enum collector_id id)
{
    return id >= FIRST_OPTIONAL_COLLECTOR && !recording->session.settings.collector_on[id];
}

/* METRIC_COUNT if all that was asked for by name is there. */
static enum metric find_missing(const struct recording *recording)
{
    const struct readings *readings = &recording->readings;

    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        if (recording->selection.wants[metric] != DEMANDED)
            continue;
        if (!metric_is_available(metric, &readings->metrics) ||
            is_off(recording, metric_table[metric].collector) ||
            (metric == METRIC_HWCNT_RAW &&
             reading_problem(readings, COLLECTOR_HWCNT, PROBLEM_UNKNOWN_COUNTER)))
            return metric;
    }
    return METRIC_COUNT;
}

bool warm_up_is_over(const struct recording *recording)
{
    const struct readings *readings = &recording->readings;
    const char *source = jobs_give_busy_time(recording) ? busy_source_names[BUSY_JOBS] : NULL;

    /* The first sample is only a baseline. A replay has none to spare after that. */
    if (recording->warm_samples < 2)
        return false;
    if (recording->session.plan.env.replay || clock_ns(CLOCK_MONOTONIC) >= recording->warm_until_ns)
        return true;
    if (selection_has_busy_time(&recording->selection) &&
        reading(readings, METRIC_GPUS, NO_LABELS) > 0 &&
        isnan(reading(readings, METRIC_BUSY_SOURCE, LABELS("0", source))))
        return false;
    return find_missing(recording) == METRIC_COUNT &&
           !reading_problem(readings, COLLECTOR_HWCNT, PROBLEM_IN_USE);
}

static bool needs_gpu(const struct recording *recording)
{
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        if (recording->selection.wants[metric] && metric_is_per_gpu(metric))
            return true;
    return recording->timeline != NULL;
}

int warm_up_check(const struct recording *recording)
{
    const struct settings *settings = &recording->session.settings;
    const struct readings *readings = &recording->readings;
    enum metric missing = find_missing(recording);

    if (needs_gpu(recording) && !(reading(readings, METRIC_GPUS, NO_LABELS) > 0)) {
        (void)explain_missing(readings, METRIC_GPU_INFO);
        return -ENODEV;
    }
    if (missing == METRIC_COUNT)
        return 0;
    enum collector_id id = metric_table[missing].collector;
    log_error("cannot record %s", missing == METRIC_HWCNT_RAW && *settings->hwcnt_raw
                                      ? settings->hwcnt_raw
                                      : metric_table[missing].name);
    if (is_off(recording, id))
        log_error("the collector %s is off", collector_table[id].name);
    else if (!explain_missing(readings, missing))
        log_error("it has no series here at the start; mali-exporter doctor may say why");
    return -ENOENT;
}
