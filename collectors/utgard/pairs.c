#include "collectors/utgard/pairs.h"

/* Long enough for every pair to have had a turn. */
#define SHORTEST_WINDOW (8 * SECOND)
#define LONGEST_TURN_SECONDS 1.5
/* Jobs take their selection when they are queued, so two turns can mingle for this long. */
#define MINGLING (100 * MILLISECOND)
/* Of the GP and the PPs. The L2's word is as wide as the chip's bus, which nothing tells. */
#define WORD_BYTES 8

enum signal_kind {
    NO_SIGNAL,
    TOTAL,
    MEAN_OF_CORES,
    SHARE
};

/* The value, and for a share the whole, are sums of the two counts with these factors. */
struct signal {
    enum signal_kind kind;
    enum metric metric;
    const char *labels[3];
    double value[2], whole[2];
};

/* The two sides of a ratio are in one pair, so that they count the same work. */
static const struct pair {
    const char *name;
    uint32_t events[2];
    struct signal signals[3];
} pair_table[UNIT_COUNT][MOST_PAIRS] = {
    [UNIT_L2] =
        {
            {"l2_bus",
             {0x0a, 0x0b},
             {{TOTAL, METRIC_BUS_WORDS, {"read"}, {1, 0}, {0}},
              {TOTAL, METRIC_BUS_WORDS, {"write"}, {0, 1}, {0}}}},
            {"l2_hits",
             {0x14, 0x15},
             {{TOTAL, METRIC_L2_LOOKUPS, {"read"}, {1, 1}, {0}},
              {TOTAL, METRIC_CACHE_MISSES, {"l2"}, {0, 1}, {0}},
              {SHARE, METRIC_L2_MISS_RATIO, {"read"}, {0, 1}, {1, 1}}}},
        },
    [UNIT_GP] =
        {
            {"vertex_cycles",
             {0x01, 0x13},
             {{TOTAL, METRIC_ENGINE_CYCLES, {"vertex"}, {1, 0}, {0}},
              {TOTAL, METRIC_CACHE_MISSES, {"vertex_loader"}, {0, 1}, {0}}}},
            {"vertices",
             {0x0a, 0x0b},
             {{TOTAL, METRIC_VERTICES, {"shaded"}, {1, 0}, {0}},
              {TOTAL, METRIC_VERTICES, {"tiled"}, {0, 1}, {0}}}},
            {"primitives",
             {0x0c, 0x0e},
             {{TOTAL, METRIC_PRIMITIVES, {"visible"}, {1, -1}, {0}},
              {TOTAL, METRIC_PRIMITIVES, {"culled"}, {0, 1}, {0}},
              {SHARE, METRIC_CULLED_RATIO, {NULL}, {0, 1}, {1, 0}}}},
            {"vertex_bus",
             {0x06, 0x07},
             {{TOTAL, METRIC_ENGINE_BUS_BYTES, {"vertex", "read"}, {WORD_BYTES, 0}, {0}},
              {TOTAL, METRIC_ENGINE_BUS_BYTES, {"vertex", "write"}, {0, WORD_BYTES}, {0}}}},
        },
    [UNIT_PP] =
        {
            {"fragment_cycles",
             {0x00, 0x1e},
             {{MEAN_OF_CORES, METRIC_UNIT_CYCLES, {"core_fragment"}, {1, 0}, {0}},
              {TOTAL, METRIC_QUADS, {NULL}, {0, 1}, {0}}}},
            {"fragments",
             {0x1f, 0x22},
             {{TOTAL, METRIC_FRAGMENTS, {"rasterized"}, {1, 0}, {0}},
              {TOTAL, METRIC_FRAGMENTS, {"passed"}, {0, 1}, {0}}}},
            {"texture_hits",
             {0x35, 0x36},
             {{TOTAL, METRIC_CACHE_MISSES, {"texture"}, {0, 1}, {0}},
              {SHARE, METRIC_TEXTURE_MISS_RATIO, {NULL}, {0, 1}, {1, 1}}}},
            {"fragment_bus",
             {0x02, 0x03},
             {{TOTAL, METRIC_ENGINE_BUS_BYTES, {"fragment", "read"}, {WORD_BYTES, 0}, {0}},
              {TOTAL, METRIC_ENGINE_BUS_BYTES, {"fragment", "write"}, {0, WORD_BYTES}, {0}}}},
        },
};

static unsigned pair_count(enum utgard_unit unit)
{
    unsigned count = 1;

    while (count < MOST_PAIRS && pair_table[unit][count].name)
        count++;
    return count;
}

const uint32_t *pair_for_turn(enum utgard_unit unit, unsigned turn)
{
    return pair_table[unit][turn % pair_count(unit)].events;
}

static void count(struct unit_estimate *estimate, struct pair_estimate *pair, int64_t time_ns,
                  double seconds, const double counts[2])
{
    /* The rest before a burst must not thin out the rate that the next turn is given. */
    if (pair->resting || (estimate->latest != pair && time_ns - pair->counted_ns > MINGLING))
        pair->turn_counts[0] = pair->turn_counts[1] = pair->turn_seconds = 0;
    for (int i = 0; i < 2; i++) {
        pair->turn_counts[i] += counts[i];
        pair->increase[i] += counts[i];
    }
    pair->turn_seconds += seconds;
    pair->counted_seconds += seconds;
    pair->counted_ns = time_ns;
    pair->missed_ns = 0;
    pair->resting = pair->turn_counts[0] + pair->turn_counts[1] == 0 &&
                    (pair->resting || pair->turn_seconds > LONGEST_TURN_SECONDS);
    estimate->latest = pair;
}

static void pay_owed(struct pair_estimate *pair)
{
    if (pair->turn_seconds <= 0)
        return;
    for (int i = 0; i < 2; i++)
        pair->increase[i] += pair->owed_seconds * pair->turn_counts[i] / pair->turn_seconds;
    pair->owed_seconds = 0;
}

static struct pair_estimate *find_pair(struct unit_estimate *estimate, const uint32_t selected[2])
{
    for (unsigned i = 0; selected && i < pair_count(estimate->unit); i++) {
        const uint32_t *events = pair_table[estimate->unit][i].events;

        if (selected[0] == events[0] && selected[1] == events[1])
            return &estimate->pairs[i];
    }
    return NULL;
}

void estimate_add(struct unit_estimate *estimate, int64_t time_ns, double seconds,
                  const uint32_t selected[2], const double counts[2])
{
    const struct pair_estimate *counting = find_pair(estimate, selected);
    bool worked = estimate->unit != UNIT_L2 || !counting || counts[0] + counts[1] > 0;

    estimate->work_seconds += seconds;
    if (worked)
        estimate->worked_ns = time_ns;
    for (unsigned i = 0; i < pair_count(estimate->unit); i++) {
        struct pair_estimate *pair = &estimate->pairs[i];

        if (pair == counting) {
            count(estimate, pair, time_ns, seconds, counts);
        } else {
            if (worked && !pair->missed_ns)
                pair->missed_ns = time_ns;
            pair->owed_seconds += seconds;
            pay_owed(pair);
        }
    }
}

void estimate_clear(struct unit_estimate *estimate)
{
    estimate->work_seconds = 0;
    for (struct pair_estimate *pair = estimate->pairs; pair < estimate->pairs + MOST_PAIRS; pair++)
        pair->increase[0] = pair->increase[1] = pair->counted_seconds = 0;
}

static void report_signal(const struct signal *signal, const double counts[2], unsigned cores,
                          struct report *report)
{
    double value = GREATER(signal->value[0] * counts[0] + signal->value[1] * counts[1], 0);

    if (signal->kind == TOTAL)
        report_increase(report, signal->metric, signal->labels, value);
    else if (signal->kind == MEAN_OF_CORES && cores > 0)
        report_increase(report, signal->metric, signal->labels, value / cores);
    else if (signal->kind == SHARE)
        report_share(report, signal->metric, signal->labels, value,
                     signal->whole[0] * counts[0] + signal->whole[1] * counts[1]);
}

void estimate_report(struct unit_estimate *estimate, const struct environment *env,
                     struct report *report)
{
    int64_t window_ns = GREATER(env->settings->sampling_window, SHORTEST_WINDOW);
    int64_t now_ns = kernel_now(env->kernel);
    bool idle = !estimate->worked_ns || now_ns - estimate->worked_ns > window_ns;

    for (unsigned i = 0; i < pair_count(estimate->unit); i++) {
        const struct pair *row = &pair_table[estimate->unit][i];
        struct pair_estimate *pair = &estimate->pairs[i];

        pay_owed(pair);
        report_share(report, METRIC_HWCNT_RUNNING, LABELS(row->name), pair->counted_seconds,
                     estimate->work_seconds);
        report_withhold(report,
                        !idle && (pair->turn_seconds <= 0 ||
                                  (pair->missed_ns && now_ns - pair->missed_ns > window_ns)));
        for (size_t signal = 0; signal < COUNT_OF(row->signals); signal++)
            report_signal(&row->signals[signal], pair->increase, env->gpu->identity.cores, report);
        report_withhold(report, false);
    }
    estimate_clear(estimate);
}
