#include "exporter/core/store.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/text.h"
#include "exporter/core/monitor.h"

#define MAX_SERIES 8192
#define LABEL_SIZE 224
#define TRANSIENT_LIFE (600 * SECOND)

static void free_series(struct series *series)
{
    free(series->window);
    free(series);
}

void store_set_window(struct store *store, struct window_shape shape)
{
    if (store->step)
        shape = window_shape(1, 1);
    if (shape.interval_ns == store->shape.interval_ns && shape.buckets == store->shape.buckets &&
        shape.ticks_per_bucket == store->shape.ticks_per_bucket)
        return;
    store->shape = shape;
    for (size_t i = 0; i < store->count; i++)
        if (store->series[i]->window)
            memset(store->series[i]->window, 0, sizeof(struct window));
}

void store_release(struct store *store)
{
    for (size_t i = 0; i < store->count; i++)
        free_series(store->series[i]);
    free(store->series);
}

/* Repair comes before the look-up, so that names which become equal are one series. */
static size_t pack_labels(const struct report *report, const struct entry *entry, char *packed)
{
    const struct entry *last = (struct entry *)report->entries.items + report->entries.count - 1;
    size_t at = entry->labels, end = entry == last ? report->labels.count : entry[1].labels;
    unsigned left = metric_label_count(entry->metric);
    size_t size = 0;

    if (metric_is_per_gpu(entry->metric)) {
        (void)text_format(packed, LABEL_SIZE, "%u", entry->gpu);
        size = strlen(packed) + 1;
        left--;
    }
    for (; left > 0; left--) {
        const char *given = at < end ? (const char *)report->labels.items + at : "";

        size += text_repair(packed + size, LABEL_SIZE, given) + 1;
        at += strlen(given) + 1;
    }
    return size;
}

static struct series *insert(struct store *store, size_t position, enum metric metric,
                             const char *labels, size_t size)
{
    if (store->count == store->capacity) {
        size_t capacity = store->capacity + 256;
        struct series **grown =
            capacity > MAX_SERIES ? NULL : realloc(store->series, capacity * sizeof(void *));

        if (!grown)
            return NULL;
        store->series = grown;
        store->capacity = capacity;
    }
    struct series *series = malloc(sizeof(*series) + size);
    if (!series)
        return NULL;
    *series = (struct series){.metric = (uint16_t)metric, .labels_size = (uint16_t)size, .row = -1};
    memcpy(series->labels, labels, size);
    memmove(store->series + position + 1, store->series + position,
            (store->count++ - position) * sizeof(void *));
    return store->series[position] = series;
}

static struct series *look_up(struct store *store, const struct report *report,
                              const struct entry *entry)
{
    char labels[MAX_LABELS * LABEL_SIZE];
    size_t size = pack_labels(report, entry, labels);
    size_t at = 0, high = store->count;

    while (at < high) {
        size_t middle = (at + high) / 2;

        if (store->series[middle]->metric < entry->metric)
            at = middle + 1;
        else
            high = middle;
    }
    for (; at < store->count && store->series[at]->metric == entry->metric; at++) {
        struct series *series = store->series[at];

        if (series->labels_size == size && memcmp(series->labels, labels, size) == 0)
            return series;
    }
    return insert(store, at, entry->metric, labels, size);
}

/* A sample that ends a standstill is a mean over all of it, which says nothing of the window. */
static bool ends_a_pause(const struct store *store, int64_t elapsed_ns)
{
    return !store->step && elapsed_ns - store->swept_ns > longest_silence(store->shape.interval_ns);
}

/* Nor does the sliver from there to the next tick, which would be all that the window holds. */
static bool is_irregular(const struct store *store, int64_t elapsed_ns)
{
    return ends_a_pause(store, elapsed_ns) || elapsed_ns < store->regular_ns;
}

static bool add_to_window(const struct store *store, struct series *series,
                          const struct entry *entry, int64_t elapsed_ns)
{
    if (!series->window)
        series->window = calloc(1, sizeof(*series->window));
    if (!series->window || entry->value < 0 || entry->denominator < 0 ||
        is_irregular(store, elapsed_ns))
        return false;
    struct window_pair *bucket =
        window_advance(series->window, &store->shape, store->step ? store->step : elapsed_ns);
    bucket->first += entry->value;
    bucket->second += entry->denominator;

    struct window_pair sums = window_sums(series->window, &store->shape);
    if (sums.second <= 0)
        return false;
    series->value = sums.first / sums.second;
    if (entry->kind == ENTRY_SHARE)
        series->value = LESSER(series->value, 1);
    return isfinite(series->value);
}

/* Returns whether the series has a value. */
static bool apply(const struct store *store, struct series *series, const struct entry *entry,
                  int64_t elapsed_ns)
{
    if (!isfinite(entry->value) || !isfinite(entry->denominator))
        return false;
    switch (entry->kind) {
    case ENTRY_INCREASE:
        series->value += GREATER(entry->value, 0);
        return true;
    case ENTRY_OWN_TOTAL:
        series->value = GREATER(series->value, entry->value);
        return true;
    case ENTRY_LEVEL:
        series->value = entry->value;
        return true;
    default:
        return add_to_window(store, series, entry, elapsed_ns);
    }
}

void store_take(struct store *store, struct feed *feed, struct report *report, int64_t elapsed_ns)
{
    struct entry *entries = report->entries.items;

    if (report->store_epoch != store->epoch) {
        for (size_t i = 0; i < report->entries.count; i++)
            entries[i].series = NULL;
        report->store_epoch = store->epoch;
    }
    feed->stamp++;
    feed->taken_in = store->step;
    if (store->step && report_is_partial(report))
        feed->partial_in = store->step;
    for (size_t i = 0; i < report->reported; i++) {
        struct entry *entry = &entries[i];

        if (!entry->series)
            entry->series = look_up(store, report, entry);
        struct series *series = entry->series;
        if (!series) {
            report->out_of_memory = true;
            continue;
        }
        series->known = apply(store, series, entry, elapsed_ns) && !entry->withheld;
        series->feed = feed;
        series->stamp = feed->stamp;
        series->reported_ns = elapsed_ns;
    }
}

void store_withdraw(struct store *store, const struct feed *feed)
{
    for (size_t i = 0; i < store->count; i++)
        if (store->series[i]->feed == feed)
            store->series[i]->feed = NULL;
}

double store_step_value(const struct store *store, const struct series *series)
{
    enum metric_type type = metric_table[series->metric].type;
    bool is_total = type == TYPE_COUNTER || type == TYPE_HISTOGRAM;

    if (!series->known)
        return NAN;
    if (!is_total && !series->window)
        return series->value;
    if (series->feed->taken_in != store->step)
        return is_total ? STEP_POSTPONED : NAN;
    if (series->feed->partial_in == store->step)
        return NAN;
    return is_total ? series->value - series->step_base : series->value;
}

void store_next_step(struct store *store)
{
    if (!store->step)
        return;
    for (size_t i = 0; i < store->count; i++)
        store->series[i]->step_base = store->series[i]->value;
    store->step++;
}

static bool is_disposable(const struct series *series, int64_t elapsed_ns)
{
    const struct metric_info *metric = &metric_table[series->metric];

    if (series->was_standing || (series->feed && series->stamp == series->feed->stamp))
        return false;
    if (metric->type == TYPE_GAUGE || metric->type == TYPE_INFO)
        return true;
    if (!(metric->flags & METRIC_TRANSIENT))
        return false;
    /* Single processes come and go fast, and no scraper would see their totals start again. */
    return metric->flags & METRIC_PRIVATE || elapsed_ns - series->reported_ns > TRANSIENT_LIFE;
}

void store_sweep(struct store *store, int64_t elapsed_ns)
{
    size_t kept = 0;

    if (ends_a_pause(store, elapsed_ns))
        store->regular_ns = elapsed_ns + store->shape.interval_ns;
    store->swept_ns = elapsed_ns;
    if (store->count < store->sweep_at)
        return;
    for (size_t i = 0; i < store->count; i++) {
        if (is_disposable(store->series[i], elapsed_ns))
            free_series(store->series[i]);
        else
            store->series[kept++] = store->series[i];
    }
    store->epoch += kept != store->count;
    store->count = kept;
    store->sweep_at = LESSER(kept + 128, MAX_SERIES);
}
