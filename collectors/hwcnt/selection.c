#include "collectors/hwcnt/selection.h"

#include <limits.h>
#include <string.h>
#include <strings.h>

#include "common/text.h"

#define SEPARATORS ", \t"

static bool choose(bool *chosen, const struct gpu_model *model, const char *name)
{
    bool found = false;

    for (size_t i = 0; i < gpu_model_counter_count(model); i++) {
        struct hwcnt_counter counter = gpu_model_counter(model, i);

        if (strcasecmp(name, "all") == 0 || strcasecmp(name, counter.name) == 0 ||
            strcasecmp(name, counter.identity) == 0)
            found = chosen[i] = true;
    }
    return found;
}

static const char *nearest_name(const struct gpu_model *model, const char *name)
{
    const char *nearest = "all";
    unsigned least = UINT_MAX;

    for (size_t i = 0; i < gpu_model_counter_count(model); i++) {
        struct hwcnt_counter counter = gpu_model_counter(model, i);
        const char *spellings[] = {counter.name, counter.identity};

        for (size_t j = 0; j < COUNT_OF(spellings) && spellings[j][0] != '\0'; j++) {
            unsigned distance = text_distance(name, spellings[j]);

            if (distance < least) {
                least = distance;
                nearest = spellings[j];
            }
        }
    }
    return nearest;
}

void hwcnt_select(struct hwcnt_selection *selection, const struct gpu_model *model,
                  const char *list)
{
    bool chosen[HWCNT_MAX_COUNTERS] = {0};

    *selection = (struct hwcnt_selection){0};
    for (list += strspn(list, SEPARATORS); *list != '\0'; list += strspn(list, SEPARATORS)) {
        size_t length = strcspn(list, SEPARATORS);
        char name[sizeof selection->unknown];

        (void)text_copy(name, LESSER(length + 1, sizeof name), list);
        list += length;
        if (!choose(chosen, model, name) && selection->unknown_count++ == 0) {
            (void)text_copy(selection->unknown, sizeof selection->unknown, name);
            selection->nearest = nearest_name(model, name);
        }
    }
    for (size_t i = 0; i < gpu_model_counter_count(model); i++)
        if (chosen[i])
            selection->counters[selection->count++] = (uint16_t)i;
}
