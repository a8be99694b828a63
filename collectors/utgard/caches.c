#include "collectors/utgard/caches.h"

#include <errno.h>

/* More than any Utgard can count. A greater step is a counter that someone has zeroed. */
#define MOST_PER_SECOND 2e9
/* After this a counter may have wrapped more than once. */
#define LONGEST_STRETCH (4 * SECOND)

static int open_counter(struct caches *caches, struct kernel *kernel, unsigned index)
{
    char path[KERNEL_PATH_SIZE];

    counter_path(path, UNIT_L2, index / 2, "counter_src", index % 2);
    int error = source_open(kernel, &caches->selected[index], SOURCE_ATTRIBUTE, "%s", path);
    if (error < 0)
        return error;
    counter_path(path, UNIT_L2, index / 2, "counter_val", index % 2);
    return source_open(kernel, &caches->values[index], SOURCE_ATTRIBUTE, "%s", path);
}

int caches_open(struct caches *caches, struct kernel *kernel)
{
    for (unsigned i = 0; i < 2 * MOST_CACHES; i++) {
        int error = open_counter(caches, kernel, i);

        if (error < 0)
            return error == -ENOENT && i > 0 && i % 2 == 0 && !caches->selected[i] ? 0 : error;
        caches->count += i % 2;
    }
    return 0;
}

void caches_close(struct caches *caches)
{
    for (unsigned i = 0; i < 2 * MOST_CACHES; i++) {
        source_close(&caches->selected[i]);
        source_close(&caches->values[i]);
    }
}

int caches_read(struct caches *caches, struct kernel *kernel)
{
    const struct cache_reading *first = &caches->first;
    struct cache_reading *last = &caches->last;
    bool differs = false;

    for (unsigned i = 0; i < 2 * caches->count; i++) {
        int error = source_read_number(caches->values[i], &last->values[i]);

        if (error >= 0)
            error = source_read_number(caches->selected[i], &last->selected[i]);
        if (error < 0)
            return error;
        differs |= last->values[i] != first->values[i] || last->selected[i] != first->selected[i];
    }
    last->time_ns = kernel_now(kernel);
    return differs;
}

void caches_begin(struct caches *caches, int64_t time_ns)
{
    caches->first = caches->last;
    caches->first.time_ns = time_ns;
}

/* A new selection, which we make between two stretches, zeroes its counter. */
static bool measure(const struct caches *caches, double counts[2])
{
    const struct cache_reading *first = &caches->first, *last = &caches->last;
    int64_t elapsed_ns = last->time_ns - first->time_ns;

    for (unsigned i = 0; i < 2 * caches->count; i++) {
        int64_t from = last->selected[i] == first->selected[i] ? first->values[i] : 0;
        uint32_t step = (uint32_t)last->values[i] - (uint32_t)from;

        if (last->selected[i] != last->selected[i % 2] ||
            step > MOST_PER_SECOND * to_seconds(elapsed_ns + 100 * MILLISECOND))
            return false;
        counts[i % 2] += step;
    }
    return elapsed_ns <= LONGEST_STRETCH;
}

/* What the counts are of is what the files say, and not what we last wrote. */
bool caches_count(struct caches *caches, struct unit_estimate *estimate)
{
    const struct cache_reading *last = &caches->last;
    const uint32_t selected[2] = {(uint32_t)last->selected[0], (uint32_t)last->selected[1]};
    double counts[2] = {0, 0};
    bool counted = measure(caches, counts);

    estimate_add(estimate, last->time_ns, to_seconds(last->time_ns - caches->first.time_ns),
                 counted ? selected : NULL, counts);
    caches_begin(caches, last->time_ns);
    return !counted || counts[0] + counts[1] > 0;
}
