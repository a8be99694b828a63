#include "exporter/commands/selection.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "common/log.h"
#include "common/text.h"

#define SEPARATORS ", \t"
#define WORD_SIZE 128

int metric_stem_length(const char *name)
{
    const char *ending = strrchr(name, '_');
    bool has_ending = ending && (strcmp(ending, "_total") == 0 || strcmp(ending, "_info") == 0);

    return has_ending ? (int)(ending - name) : (int)strlen(name);
}

/* The edits to the nearest of the metric's spellings, which is left in `nearest`. */
static unsigned distance_to(enum metric metric, const char *word, const char **nearest)
{
    static const char *const prefixes[] = {"", "mali_", "mali_gpu_"};
    unsigned least = UINT_MAX;

    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        const char *name = text_after(metric_table[metric].name, prefixes[i]);
        char stem[WORD_SIZE];

        if (!name)
            continue;
        (void)text_format(stem, sizeof(stem), "%.*s", metric_stem_length(name), name);
        unsigned distance = LESSER(text_distance(word, name), text_distance(word, stem));
        if (distance < least)
            *nearest = name;
        least = LESSER(least, distance);
    }
    return least;
}

static int add_name(struct selection *selection, const char *word, enum want want)
{
    const char *nearest = "default", *spelling = "";
    unsigned least = text_distance(word, nearest);

    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        if (metric_table[metric].flags & METRIC_PRIVATE)
            continue;
        unsigned distance = distance_to(metric, word, &spelling);
        if (distance == 0) {
            selection->wants[metric] = GREATER(selection->wants[metric], want);
            return 0;
        }
        if (distance < least)
            nearest = spelling;
        least = LESSER(least, distance);
    }
    log_error("--metrics: there is no metric '%s'; did you mean '%s'?", word, nearest);
    return -EINVAL;
}

static bool take_word(const char **list, char word[WORD_SIZE])
{
    *list += strspn(*list, SEPARATORS);
    size_t length = strcspn(*list, SEPARATORS);
    (void)text_copy(word, LESSER(length + 1, WORD_SIZE), *list);
    *list += length;
    return length > 0;
}

int selection_add(struct selection *selection, const char *list, const char *defaults)
{
    char word[WORD_SIZE];
    int error = 0;

    while (error == 0 && take_word(&list, word)) {
        if (text_distance(word, "default") > 0)
            error = add_name(selection, word, DEMANDED);
        else
            while (error == 0 && take_word(&defaults, word))
                error = add_name(selection, word, WANTED_IF_THERE);
    }
    return error;
}

bool metric_is_busy_time(enum metric metric)
{
    return (metric >= METRIC_BUSY_SECONDS && metric <= METRIC_ENGINE_RATIO) ||
           metric == METRIC_HWCNT_COVERAGE;
}

bool selection_has_busy_time(const struct selection *selection)
{
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        if (selection->wants[metric] && metric_is_busy_time(metric))
            return true;
    return false;
}

static bool has_metric_of(const struct selection *selection, enum collector_id id)
{
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        if (selection->wants[metric] && metric_table[metric].collector == id)
            return true;
    return false;
}

bool selection_needs(const struct selection *selection, enum collector_id id)
{
    if (has_metric_of(selection, id) ||
        (id == COLLECTOR_JOBS && has_metric_of(selection, COLLECTOR_APPS)))
        return true;
    return (id == COLLECTOR_JOBS || id == COLLECTOR_DEVFREQ) && selection_has_busy_time(selection);
}

bool selection_can_fall_back_on(const struct selection *selection, enum collector_id id)
{
    return (id == COLLECTOR_HWCNT || id == COLLECTOR_APPS) && selection_has_busy_time(selection);
}
