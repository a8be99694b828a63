#include "exporter/core/report.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"

const char *const engine_names[ENGINE_COUNT] = {
    [ENGINE_ANY] = "any",
    [ENGINE_FRAGMENT] = "fragment",
    [ENGINE_VERTEX] = "vertex",
    [ENGINE_COMPUTE] = "compute",
    [ENGINE_VERTEX_COMPUTE] = "vertex_compute",
    [ENGINE_RENDER] = "render",
    [ENGINE_COPY] = "copy",
    [ENGINE_VIDEO] = "video",
};

static bool append(struct report *report, struct pile *pile, const void *items, size_t count,
                   size_t item_size)
{
    if (count == 0)
        return true;
    if (pile->count + count > pile->capacity) {
        size_t capacity = pile->capacity + pile->capacity / 2 + count;
        void *grown = realloc(pile->items, capacity * item_size);

        if (!grown) {
            report->out_of_memory = true;
            return false;
        }
        pile->items = grown;
        pile->capacity = capacity;
    }
    memcpy((char *)pile->items + pile->count * item_size, items, count * item_size);
    pile->count += count;
    return true;
}

void report_begin(struct report *report, bool published)
{
    struct noted_problem *problems = report->problems.items;

    for (size_t i = 0; i < report->problems.count; i++)
        problems[i].seen = problems[i].is_new = false;
    report->published = published;
    report->reported = report->instances.count = report->usages.count = 0;
    report->unchanged = report->labels_are_constant = report->withholding = report->out_of_memory =
        false;
    report->has_gpus = report->has_clients = report->has_clock = report->has_observed = false;
    report->within_ns = report->after_ns = 0;
    report->span_count = 0;
}

void report_release(struct report *report)
{
    free(report->entries.items);
    free(report->labels.items);
    free(report->problems.items);
    free(report->instances.items);
    free(report->gpus.items);
    free(report->usages.items);
}

static bool same_labels(const struct report *report, const struct entry *entry,
                        const char *const *labels)
{
    const struct entry *last = (struct entry *)report->entries.items + report->entries.count - 1;
    size_t at = entry->labels, end = entry == last ? report->labels.count : entry[1].labels;

    for (; labels && *labels; labels++) {
        const char *kept = (const char *)report->labels.items + at;

        if (at == end || strcmp(kept, *labels) != 0)
            return false;
        at += strlen(kept) + 1;
    }
    return at == end;
}

static struct entry *next_entry(struct report *report, enum metric metric,
                                const char *const *labels)
{
    const void *constant = report->labels_are_constant ? labels : NULL;

    if (report->reported < report->entries.count) {
        struct entry *entry = (struct entry *)report->entries.items + report->reported;

        if (entry->metric == metric && entry->gpu == report->gpu &&
            ((constant && entry->constant_labels == constant) ||
             same_labels(report, entry, labels)))
            return entry;
        report->entries.count = report->reported;
        report->labels.count = entry->labels;
    }
    struct entry fresh = {.metric = (uint16_t)metric,
                          .gpu = (uint8_t)report->gpu,
                          .labels = (uint32_t)report->labels.count,
                          .constant_labels = constant};
    bool stored = true;

    for (; stored && labels && *labels; labels++)
        stored = append(report, &report->labels, *labels, strlen(*labels) + 1, 1);
    if (stored && append(report, &report->entries, &fresh, 1, sizeof(fresh)))
        return (struct entry *)report->entries.items + report->reported;
    report->labels.count = fresh.labels;
    return NULL;
}

static void note(struct report *report, enum entry_kind kind, enum metric metric,
                 const char *const *labels, double value, double denominator)
{
    struct entry *entry = next_entry(report, metric, labels);

    if (!entry)
        return;
    entry->kind = (uint8_t)kind;
    entry->withheld = report->withholding;
    entry->value = value;
    entry->denominator = denominator;
    report->reported++;
}

void report_increase(struct report *report, enum metric metric, const char *const *labels,
                     double increase)
{
    note(report, ENTRY_INCREASE, metric, labels, increase, 0);
}

void report_own_total(struct report *report, enum metric metric, const char *const *labels,
                      double total)
{
    note(report, ENTRY_OWN_TOTAL, metric, labels, total, 0);
}

void report_level(struct report *report, enum metric metric, const char *const *labels,
                  double level)
{
    note(report, ENTRY_LEVEL, metric, labels, level, 0);
}

void report_ratio(struct report *report, enum metric metric, const char *const *labels,
                  double numerator, double denominator)
{
    note(report, ENTRY_RATIO, metric, labels, numerator, denominator);
}

void report_share(struct report *report, enum metric metric, const char *const *labels, double part,
                  double whole)
{
    note(report, ENTRY_SHARE, metric, labels, part, whole);
}

__attribute__((format(printf, 4, 0))) static void set_problem(struct report *report,
                                                              enum problem problem, int error,
                                                              const char *detail, va_list arguments)
{
    struct noted_problem *problems = report->problems.items;
    struct noted_problem fresh = {.problem = problem, .is_new = true, .seen = true};

    for (size_t i = 0; i < report->problems.count; i++) {
        if (problems[i].problem == problem) {
            problems[i].seen = true;
            return;
        }
    }
    (void)vsnprintf(fresh.detail, sizeof(fresh.detail), detail, arguments);
    size_t length = strlen(fresh.detail);
    if (error)
        (void)text_format(fresh.detail + length, sizeof(fresh.detail) - length, ": %s",
                          strerror(-error));
    (void)append(report, &report->problems, &fresh, 1, sizeof(fresh));
}

void report_problem(struct report *report, enum problem problem, const char *detail, ...)
{
    va_list arguments;

    va_start(arguments, detail);
    set_problem(report, problem, 0, detail, arguments);
    va_end(arguments);
}

static enum problem problem_of(int error)
{
    switch (-error) {
    case ENOENT:
    case ENOTDIR:
        return PROBLEM_NOT_PRESENT;
    case ENOTSUP:
    case ENOTTY:
        return PROBLEM_UNSUPPORTED;
    case EACCES:
    case EPERM:
    case EROFS:
        return PROBLEM_NO_PERMISSION;
    case ENODEV:
    case ENXIO:
        return PROBLEM_DEVICE_GONE;
    case EBADMSG:
    case EOVERFLOW:
        return PROBLEM_BAD_DATA;
    case ENOMEM:
    case EMFILE:
    case ENFILE:
    case ENOSPC:
        return PROBLEM_NO_RESOURCES;
    default:
        return PROBLEM_READ_FAILED;
    }
}

int report_errno(struct report *report, int error, const char *detail, ...)
{
    va_list arguments;

    va_start(arguments, detail);
    set_problem(report, problem_of(error), error, detail, arguments);
    va_end(arguments);
    return error;
}

void report_keep_problems(struct report *report)
{
    struct noted_problem *problems = report->problems.items;

    for (size_t i = 0; i < report->problems.count; i++)
        problems[i].from_open = problems[i].seen;
}

void report_settle_problems(struct report *report, bool keep_lasting)
{
    struct noted_problem *problems = report->problems.items;
    size_t kept = 0;

    for (size_t i = 0; i < report->problems.count; i++) {
        if (!problems[i].seen && !(keep_lasting && problems[i].from_open))
            continue;
        if (kept != i)
            problems[kept] = problems[i];
        kept++;
    }
    report->problems.count = kept;
}

bool report_is_partial(const struct report *report)
{
    const struct noted_problem *problems = report->problems.items;

    for (size_t i = 0; i < report->problems.count; i++)
        if (problems[i].problem == PROBLEM_LOST_RECORDS)
            return true;
    return report->is_baseline ||
           (report->has_observed && report->observed_to_ns <= report->observed_from_ns);
}

void report_labels_are_constant(struct report *report, bool constant)
{
    report->labels_are_constant = constant;
}

void report_withhold(struct report *report, bool withhold)
{
    report->withholding = withhold;
}

bool report_is_published(const struct report *report)
{
    return report->published;
}

void report_sample_within(struct report *report, int64_t ns)
{
    report->within_ns = report->within_ns ? LESSER(report->within_ns, ns) : ns;
}

void report_sample_after(struct report *report, int64_t ns)
{
    report->after_ns = ns;
}

void report_unchanged(struct report *report)
{
    report->unchanged = true;
}

void report_instance(struct report *report, const struct collector *collector, const char *name)
{
    struct instance instance = {.collector = collector};

    (void)text_copy(instance.name, sizeof(instance.name), name);
    (void)append(report, &report->instances, &instance, 1, sizeof(instance));
}

void report_select_gpu(struct report *report, unsigned index)
{
    report->gpu = index;
}

void report_gpus(struct report *report, const struct gpu *gpus, unsigned count)
{
    report->gpus.count = 0;
    report->has_gpus = append(report, &report->gpus, gpus, count, sizeof(*gpus));
}

void report_busy(struct report *report, enum busy_source source, const struct busy_span *span)
{
    if (report->span_count < MAX_REPORTED_SPANS) {
        report->spans[report->span_count].source = source;
        report->spans[report->span_count++].span = *span;
    }
}

void report_clock(struct report *report, double mean_hertz, double top_hertz)
{
    report->has_clock = true;
    report->mean_hertz = mean_hertz;
    report->top_hertz = top_hertz;
}

void report_observed(struct report *report, int64_t from_ns, int64_t to_ns)
{
    report->has_observed = true;
    report->observed_from_ns = from_ns;
    report->observed_to_ns = to_ns;
}

void report_clients(struct report *report, enum client_source source,
                    const struct client_usage *usages, unsigned count, double seconds)
{
    report->usages.count = 0;
    report->has_clients = append(report, &report->usages, usages, count, sizeof(*usages));
    report->client_source = source;
    report->client_seconds = seconds;
}
