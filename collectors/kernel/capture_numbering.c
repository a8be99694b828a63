#include "collectors/kernel/capture_numbering.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

struct numbered {
    const void *bytes;
    size_t size;
    uint32_t number;
};

static int compare(const void *first, const void *second)
{
    const struct numbered *a = first, *b = second;

    if (a->size != b->size)
        return a->size < b->size ? -1 : 1;
    return memcmp(a->bytes, b->bytes, a->size);
}

uint32_t numbering_find(const struct numbering *numbering, const void *bytes, size_t size)
{
    struct numbered *const *found =
        tfind(&(struct numbered){bytes, size, 0}, &numbering->tree, compare);

    return found ? (*found)->number : 0;
}

uint32_t numbering_add(struct numbering *numbering, const void *bytes, size_t size)
{
    uint32_t number = numbering_find(numbering, bytes, size);
    struct numbered *entry = number ? NULL : malloc(sizeof(*entry) + size);

    if (!entry)
        return number;
    *entry = (struct numbered){memcpy(entry + 1, bytes, size), size, numbering->count + 1};
    if (tsearch(entry, &numbering->tree, compare))
        return ++numbering->count;
    free(entry);
    return 0;
}

void numbering_release(struct numbering *numbering)
{
    tdestroy(numbering->tree, free);
}
