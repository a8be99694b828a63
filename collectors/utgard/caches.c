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

int caches_take_baseline(struct caches *caches, struct kernel *kernel)
{
    struct cache_reading *reading = &caches->last;

    for (unsigned i = 0; i < 2 * caches->count; i++) {
        int error = source_read_number(caches->values[i], &reading->values[i]);

        if (error >= 0)
            error = source_read_number(caches->selected[i], &reading->selected[i]);
        if (error < 0)
            return error;
    }
    reading->time_ns = kernel_now(kernel);
    return 0;
}

/* What the counts are of is what the files say, and not what we last wrote. */
static bool measure(const struct caches *caches, const struct cache_reading *before,
                    double counts[2])
{
    const struct cache_reading *now = &caches->last;
    int64_t elapsed_ns = now->time_ns - before->time_ns;

    for (unsigned i = 0; i < 2 * caches->count; i++) {
        uint32_t step = (uint32_t)now->values[i] - (uint32_t)before->values[i];

        if (now->selected[i] != before->selected[i] || now->selected[i] != now->selected[i % 2] ||
            step > MOST_PER_SECOND * to_seconds(elapsed_ns + 100 * MILLISECOND))
            return false;
        counts[i % 2] += step;
    }
    return elapsed_ns <= LONGEST_STRETCH;
}

int caches_count(struct caches *caches, struct kernel *kernel, struct unit_estimate *estimate)
{
    const struct cache_reading before = caches->last, *now = &caches->last;
    double counts[2] = {0, 0};
    int error = caches_take_baseline(caches, kernel);

    if (error < 0)
        return error;
    bool counted = measure(caches, &before, counts);
    const uint32_t selected[2] = {(uint32_t)now->selected[0], (uint32_t)now->selected[1]};

    estimate_add(estimate, now->time_ns, to_seconds(now->time_ns - before.time_ns),
                 counted ? selected : NULL, counts);
    return !counted || counts[0] + counts[1] > 0;
}
