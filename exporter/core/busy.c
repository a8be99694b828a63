#include "exporter/core/busy.h"

#include <math.h>
#include <stdlib.h>

#include "common/clock.h"

/* Figures are withheld when more than this share of the window went unseen, not counting sleep. */
#define MAX_UNSEEN_SHARE 0.1
/* Sources are read one after the other, so their stretches do not quite meet. */
#define SEAM_SHARE 0.05
#define SEAM_SECONDS 0.005

const char *const busy_source_names[BUSY_SOURCE_COUNT] = {
    [BUSY_JOBS] = "jobs",
    [BUSY_DRIVER] = "driver",
    [BUSY_DEVFREQ_MONITOR] = "devfreq_monitor",
    [BUSY_CYCLES] = "cycles",
    [BUSY_FDINFO] = "fdinfo",
    [BUSY_LOAD_FILE] = "load_file",
    [BUSY_SAMPLING] = "sampling",
    [BUSY_SUSPENDED] = "suspended",
};

struct source_state {
    struct busy_span unsettled;
    int64_t awaited_until_ns; /* it has been regular, so worse sources wait for it until then */
};

/* What one publication adds. */
struct settled {
    double seconds, unseen_seconds;
    double measured_seconds; /* by a source that would have seen work */
    double busy[ENGINE_COUNT];
    double engine_seconds, engine_unseen_seconds;
    double observed_busy;
    bool sampled;
};

struct busy {
    int64_t interval_ns, peak_window_ns;
    unsigned allowed; /* a bit for each source */
    struct window_shape shape, peak_shape;
    struct source_state sources[BUSY_SOURCE_COUNT];
    int64_t settled_ns; /* all before this is counted, or given up */
    int64_t first_ns;
    enum busy_source source; /* the latest that was used */
    bool has_source, has_worked;
    int64_t missed_ns; /* where the latest stretch that was given up ends, or 0 */
    unsigned engines;
    double mean_hertz, top_hertz;
    int64_t clock_until_ns, counters_until_ns;
    int64_t observed_from_ns, observed_to_ns;
    double newly_observed_seconds;
    struct window seen, engines_seen; /* seconds seen, and not */
    struct window peak;               /* the share, and 1 where there is one */
};

struct busy *busy_new(const struct settings *settings)
{
    struct busy *busy = calloc(1, sizeof(*busy));

    if (!busy)
        return NULL;
    busy->interval_ns = settings->sampling_interval;
    busy->peak_window_ns = settings->sampling_peak_window;
    busy->allowed = settings->gpu_busy_sources | 1U << BUSY_SUSPENDED;
    busy->shape = window_shape(busy->interval_ns, settings->sampling_window);
    /* One bucket more, as the newest is only partly filled and a scrape must miss no peak. */
    int64_t ticks =
        busy->peak_window_ns * WINDOW_BUCKETS / (WINDOW_BUCKETS - 1) / busy->interval_ns;
    busy->peak_shape =
        window_shape(busy->interval_ns, GREATER(ticks * busy->interval_ns, busy->peak_window_ns));
    return busy;
}

void busy_free(struct busy *busy)
{
    free(busy);
}

static int64_t patience(const struct busy *busy, int64_t period_ns)
{
    return GREATER(busy->interval_ns, LESSER(period_ns, 5 * SECOND)) * 5 / 2;
}

void busy_take_span(struct busy *busy, enum busy_source source, const struct busy_span *span)
{
    struct source_state *state = &busy->sources[source];
    struct busy_span *unsettled = &state->unsettled;
    int64_t length_ns = span->to_ns - span->from_ns;

    if (length_ns <= 0 || !(busy->allowed & 1U << source))
        return;
    for (int engine = 0; engine < ENGINE_COUNT; engine++)
        if (!isfinite(span->busy[engine]) || span->busy[engine] < 0)
            return;
    if (unsettled->to_ns > unsettled->from_ns && unsettled->engines == span->engines &&
        (double)llabs(span->from_ns - unsettled->to_ns) <= SEAM_SHARE * (double)length_ns) {
        unsettled->to_ns = span->to_ns;
        for (int engine = 0; engine < ENGINE_COUNT; engine++)
            unsettled->busy[engine] += span->busy[engine];
    } else {
        *unsettled = *span;
    }
    state->awaited_until_ns = span->to_ns + patience(busy, length_ns);
}

void busy_take_clock(struct busy *busy, double mean_hertz, double top_hertz, int64_t now_ns)
{
    busy->mean_hertz = mean_hertz;
    busy->top_hertz = top_hertz;
    busy->clock_until_ns = now_ns + patience(busy, SECOND);
}

void busy_take_observed(struct busy *busy, int64_t from_ns, int64_t to_ns, int64_t now_ns)
{
    busy->counters_until_ns = now_ns + patience(busy, SECOND);
    if (to_ns <= from_ns)
        return;
    if (from_ns > busy->observed_to_ns)
        busy->observed_from_ns = from_ns;
    busy->observed_to_ns = to_ns;
    busy->newly_observed_seconds += to_seconds(to_ns - from_ns);
}

static double overlap_seconds(int64_t from_ns, int64_t to_ns, int64_t other_from_ns,
                              int64_t other_to_ns)
{
    return to_seconds(GREATER(LESSER(to_ns, other_to_ns) - GREATER(from_ns, other_from_ns), 0));
}

static bool is_usable(const struct busy *busy, enum busy_source source)
{
    const struct busy_span *span = &busy->sources[source].unsettled;

    return span->to_ns > GREATER(busy->settled_ns, span->from_ns) &&
           (source != BUSY_CYCLES || busy->mean_hertz > 0);
}

/* For a source that does not tell engines apart: the best one that does, and saw the same work. */
static const struct busy_span *find_split(const struct busy *busy, int64_t to_ns, bool idle)
{
    for (int source = 0; source < BUSY_SOURCE_COUNT; source++) {
        const struct busy_span *span = &busy->sources[source].unsettled;
        double overlap = overlap_seconds(busy->settled_ns, to_ns, span->from_ns, span->to_ns);

        if (span->engines && overlap > to_seconds(to_ns - busy->settled_ns) / 2 &&
            (idle || span->busy[ENGINE_ANY] > 0))
            return span;
    }
    return NULL;
}

static void settle_engines(struct busy *busy, const struct busy_span *span, int64_t to_ns,
                           double busy_seconds, struct settled *settled)
{
    const struct busy_span *split = span->engines ? span : find_split(busy, to_ns, !busy_seconds);
    double seconds = to_seconds(to_ns - busy->settled_ns);

    if (!split && busy_seconds > 0) {
        settled->engine_unseen_seconds += seconds;
        return;
    }
    settled->engine_seconds += seconds;
    if (split)
        busy->engines = split->engines & ~ENGINE_BIT(ENGINE_ANY);
    for (int engine = ENGINE_ANY + 1; split && busy_seconds > 0 && engine < ENGINE_COUNT; engine++)
        settled->busy[engine] +=
            busy_seconds * LESSER(split->busy[engine] / split->busy[ENGINE_ANY], 1);
}

/* Counts from the settled time up to `to_ns`, taking the work as spread evenly over its span. */
static void settle_from(struct busy *busy, enum busy_source source, int64_t to_ns,
                        struct settled *settled)
{
    const struct busy_span *span = &busy->sources[source].unsettled;
    double share = span->busy[ENGINE_ANY] / to_seconds(span->to_ns - span->from_ns);
    double seconds = to_seconds(to_ns - busy->settled_ns);

    share = LESSER(source == BUSY_CYCLES ? share / busy->mean_hertz : share, 1);
    settled->seconds += seconds;
    settled->measured_seconds += source == BUSY_SUSPENDED ? 0 : seconds;
    settled->busy[ENGINE_ANY] += share * seconds;
    settled->observed_busy += share * overlap_seconds(busy->settled_ns, to_ns,
                                                      busy->observed_from_ns, busy->observed_to_ns);
    settled->sampled |= source == BUSY_LOAD_FILE || source == BUSY_SAMPLING;
    settle_engines(busy, span, to_ns, share * seconds, settled);
    /* Sleep is not a change of source: the one that measured the last work will do the next. */
    if (source != BUSY_SUSPENDED || !busy->has_source)
        busy->source = source;
    busy->has_source = true;
    busy->has_worked |= share > 0;
    busy->settled_ns = to_ns;
}

static void give_up_until(struct busy *busy, int64_t to_ns, struct settled *settled)
{
    if (busy->has_source)
        settled->unseen_seconds += to_seconds(to_ns - busy->settled_ns);
    if (settled->unseen_seconds > SEAM_SECONDS)
        busy->missed_ns = to_ns;
    busy->settled_ns = to_ns;
}

static bool is_awaited(const struct busy *busy, enum busy_source source, int64_t now_ns)
{
    return now_ns < busy->sources[source].awaited_until_ns &&
           (source != BUSY_CYCLES || busy->mean_hertz > 0);
}

/* Whether sleep is all that can be seen just now. */
static bool is_blind(const struct busy *busy, int64_t now_ns)
{
    for (enum busy_source source = 0; source < BUSY_SUSPENDED; source++)
        if (is_awaited(busy, source, now_ns))
            return false;
    return true;
}

/* Settles one stretch. False when the rest has to wait. */
static bool settle_next(struct busy *busy, int64_t now_ns, struct settled *settled)
{
    int64_t limit_ns = INT64_MAX; /* where a better source's span begins */

    for (enum busy_source source = 0; source < BUSY_SOURCE_COUNT; source++) {
        const struct busy_span *span = &busy->sources[source].unsettled;

        if (!is_usable(busy, source)) {
            if (limit_ns == INT64_MAX && is_awaited(busy, source, now_ns))
                return false;
            continue;
        }
        if (span->from_ns <= busy->settled_ns) {
            settle_from(busy, source, LESSER(span->to_ns, limit_ns), settled);
            return true;
        }
        limit_ns = LESSER(limit_ns, span->from_ns);
    }
    if (limit_ns == INT64_MAX)
        return false;
    give_up_until(busy, limit_ns, settled);
    return true;
}

static void drop_settled_part(struct busy_span *span, int64_t settled_ns)
{
    if (span->from_ns >= settled_ns || span->to_ns <= span->from_ns)
        return;
    double left =
        to_seconds(GREATER(span->to_ns - settled_ns, 0)) / to_seconds(span->to_ns - span->from_ns);
    for (int engine = 0; engine < ENGINE_COUNT; engine++)
        span->busy[engine] *= left;
    span->from_ns = LESSER(settled_ns, span->to_ns);
}

static void settle(struct busy *busy, int64_t now_ns, struct settled *settled)
{
    int64_t overdue_ns = now_ns - patience(busy, SECOND);

    if (now_ns > busy->clock_until_ns)
        busy->mean_hertz = 0;
    while (settle_next(busy, now_ns, settled))
        ;
    if (is_blind(busy, now_ns) && !is_awaited(busy, BUSY_SUSPENDED, now_ns) &&
        overdue_ns > busy->settled_ns)
        give_up_until(busy, overdue_ns, settled);
    for (int source = 0; source < BUSY_SOURCE_COUNT; source++)
        drop_settled_part(&busy->sources[source].unsettled, busy->settled_ns);
}

static bool was_seen(struct window *window, const struct window_shape *shape, int64_t elapsed_ns,
                     double seen_seconds, double unseen_seconds)
{
    struct window_pair *bucket = window_advance(window, shape, elapsed_ns);

    bucket->first += seen_seconds;
    bucket->second += unseen_seconds;
    struct window_pair sums = window_sums(window, shape);
    return sums.second <= GREATER(MAX_UNSEEN_SHARE * (sums.first + sums.second), SEAM_SECONDS);
}

static void report_peak(struct busy *busy, struct report *report, const struct settled *settled,
                        bool missed_work, int64_t elapsed_ns)
{
    struct window_pair *bucket = window_advance(&busy->peak, &busy->peak_shape, elapsed_ns);

    /* A sliver of an interval, as a flush leaves, is often all one job. A pause hides peaks. */
    if (!settled->sampled && settled->seconds >= to_seconds(busy->interval_ns) / 2 &&
        settled->seconds <= to_seconds(longest_silence(busy->interval_ns)))
        *bucket = (struct window_pair){
            GREATER(bucket->first, settled->busy[ENGINE_ANY] / settled->seconds), 1};
    struct window_pair peaks = window_peaks(&busy->peak, &busy->peak_shape);
    if (missed_work && peaks.first == 0)
        return;
    if (peaks.second > 0 && busy->source != BUSY_LOAD_FILE && busy->source != BUSY_SAMPLING)
        report_level(report, METRIC_BUSY_PEAK, NO_LABELS, peaks.first);
}

static void report_work(const struct busy *busy, struct report *report,
                        const struct settled *settled, bool with_totals)
{
    double seconds = settled->busy[ENGINE_ANY];

    if (with_totals)
        report_increase(report, METRIC_BUSY_SECONDS, NO_LABELS, seconds);
    report_share(report, METRIC_BUSY_RATIO, NO_LABELS, seconds, settled->seconds);
    report_level(report, METRIC_BUSY_SOURCE, LABELS(busy_source_names[busy->source]), 1);
    if (busy->mean_hertz > 0 && busy->top_hertz > 0) {
        double capacity = seconds * LESSER(busy->mean_hertz / busy->top_hertz, 1);

        if (with_totals)
            report_increase(report, METRIC_CAPACITY_SECONDS, NO_LABELS, capacity);
        report_share(report, METRIC_CAPACITY_RATIO, NO_LABELS, capacity, settled->seconds);
    }
}

static void report_engines(const struct busy *busy, struct report *report,
                           const struct settled *settled)
{
    for (int engine = 0; engine < ENGINE_COUNT; engine++) {
        const char *const *labels = LABELS(engine_names[engine]);

        if (!(busy->engines & ENGINE_BIT(engine)))
            continue;
        report_increase(report, METRIC_ENGINE_SECONDS, labels, settled->busy[engine]);
        report_share(report, METRIC_ENGINE_RATIO, labels, settled->busy[engine],
                     settled->engine_seconds);
    }
}

bool busy_report(struct busy *busy, struct report *report, int64_t now_ns, int64_t elapsed_ns)
{
    struct settled settled = {0};

    if (!busy->first_ns)
        busy->first_ns = now_ns;
    settle(busy, now_ns, &settled);
    bool blind = is_blind(busy, now_ns), missed = blind && busy->missed_ns;
    bool awake_unwatched = blind && now_ns - busy->settled_ns > busy->interval_ns / 2;
    bool seen = was_seen(&busy->seen, &busy->shape, elapsed_ns, settled.measured_seconds,
                         settled.unseen_seconds) &&
                busy->has_source && !awake_unwatched;
    bool engines_seen = was_seen(&busy->engines_seen, &busy->shape, elapsed_ns,
                                 settled.engine_seconds, settled.engine_unseen_seconds);

    if (now_ns <= busy->counters_until_ns) {
        report_increase(report, METRIC_HWCNT_OBSERVED, NO_LABELS, busy->newly_observed_seconds);
        busy->newly_observed_seconds = 0;
        report_withhold(report, !seen);
        report_share(report, METRIC_HWCNT_COVERAGE, NO_LABELS, settled.observed_busy,
                     settled.busy[ENGINE_ANY]);
    }
    report_withhold(report, !seen);
    /* A total that has only ever counted sleep would say that the work in between was none. */
    report_work(busy, report, &settled, busy->has_worked || !missed);
    report_peak(busy, report, &settled, missed && now_ns - busy->missed_ns < busy->peak_window_ns,
                elapsed_ns);
    report_withhold(report, !seen || !engines_seen);
    report_engines(busy, report, &settled);
    report_withhold(report, false);
    return seen || (!busy->has_source && now_ns - busy->first_ns < patience(busy, SECOND));
}
