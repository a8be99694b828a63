#include "collectors/apps/pids.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"

#define FIRST_LISTING_SIZE ((size_t)16 * 1024)
#define LARGEST_LISTING_SIZE ((size_t)4 * 1024 * 1024)
/* The name is padded to this width and not escaped, so it is stepped over and never read. */
#define COMMAND_WIDTH 20

static int add(struct pids *pids, uint64_t pid)
{
    if (pid > INT_MAX)
        return -EBADMSG;
    if (pids->count == pids->capacity) {
        unsigned capacity = GREATER(2 * pids->capacity, 16);
        int *ids = realloc(pids->ids, capacity * sizeof(*ids));

        if (!ids)
            return -ENOMEM;
        pids->ids = ids;
        pids->capacity = capacity;
    }
    pids->ids[pids->count++] = (int)pid;
    return 0;
}

static int rising(const void *left, const void *right)
{
    int a = *(const int *)left, b = *(const int *)right;

    return (a > b) - (a < b);
}

static int sorted(struct pids *pids, int error)
{
    if (pids->count > 1)
        qsort(pids->ids, pids->count, sizeof(*pids->ids), rising);
    return error;
}

static int take_names(struct pids *pids, const char *names, ssize_t length)
{
    int error = 0;

    pids->count = 0;
    FOR_EACH_NAME (name, names, length) {
        const char *cursor = name;
        uint64_t pid;

        if (error == 0 && text_take_u64(&cursor, &pid) && !*cursor)
            error = add(pids, pid);
    }
    return sorted(pids, error);
}

int pids_list_all(struct pids *pids, struct kernel *kernel)
{
    ssize_t result = -EOVERFLOW;

    for (size_t size = FIRST_LISTING_SIZE + (size_t)pids->count * 8;
         result == -EOVERFLOW && size <= LARGEST_LISTING_SIZE; size *= 4) {
        char *names = malloc(size);

        result = names ? kernel_list(kernel, names, size, "/proc") : -ENOMEM;
        if (result >= 0)
            result = take_names(pids, names, result);
        free(names);
    }
    return (int)result;
}

int pids_parse_clients(struct pids *pids, const char *text)
{
    int error = text_after(text + strspn(text, " "), "command ") ? 0 : -EBADMSG;

    pids->count = 0;
    for (const char *line = text; error == 0 && (line = text_next_line(line));) {
        uint64_t pid;

        line += strnlen(line, COMMAND_WIDTH);
        error = text_take_u64(&line, &pid) ? add(pids, pid) : -EBADMSG;
    }
    return sorted(pids, error);
}

unsigned pids_occurrences(const struct pids *pids, int pid)
{
    const int *first =
        pids->count ? bsearch(&pid, pids->ids, pids->count, sizeof(pid), rising) : NULL;
    unsigned count = 0;

    while (first && first > pids->ids && first[-1] == pid)
        first--;
    while (first && first + count < pids->ids + pids->count && first[count] == pid)
        count++;
    return count;
}

void pids_free(struct pids *pids)
{
    free(pids->ids);
    *pids = (struct pids){0};
}
