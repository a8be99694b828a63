#include "collectors/kbase/debugfs.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"

#define DEBUGFS "/sys/kernel/debug"
#define CONTEXT_MARK "kctx-0x"

/* A process name has at most 15 bytes, so one with newlines in it cannot make lines this long. */
#define DEVICE_LINE_LENGTH 28
#define NAMED_COLUMNS_LENGTH 43
/* A context that only reads counters holds page tables and a dump buffer at most. */
#define MOST_READER_PAGES 64

int kbase_debugfs_open(struct kernel *kernel, const struct gpu *gpu, const char *file,
                       enum source_kind kind, struct source **source, char folder[KERNEL_PATH_SIZE])
{
    /* The oldest releases have one folder, without a number. */
    const char *const names[] = {text_basename(gpu->node), "mali"};
    int error = -ENOENT;

    for (size_t i = 0; i < COUNT_OF(names) && error == -ENOENT; i++) {
        (void)text_format(folder, KERNEL_PATH_SIZE, DEBUGFS "/%s", names[i]);
        error = source_open(kernel, source, kind, "%s/%s", folder, file);
    }
    if (error == -ENOENT)
        (void)text_format(folder, KERNEL_PATH_SIZE, DEBUGFS "/%s", names[0]);
    return error;
}

static bool take_total(const char **cursor, const char *name, uint32_t *total)
{
    uint64_t value;

    *cursor = text_after(*cursor, name);
    if (!*cursor || !text_take_u64(cursor, &value) || value > UINT32_MAX)
        return false;
    *total = (uint32_t)value;
    return true;
}

int kbase_parse_utilization(const char *text, struct kbase_utilization *utilization)
{
    struct kbase_utilization found;

    if (!take_total(&text, "busy_time:", &found.busy) ||
        !take_total(&text, " idle_time:", &found.idle) || (*text != ' ' && *text != '\n'))
        return -EBADMSG;
    *utilization = found;
    return 0;
}

static bool is_last_number(const char *cursor, uint64_t *value)
{
    return text_take_u64(&cursor, value) && *value <= INT32_MAX && *cursor == '\n';
}

/* Where the word before `end` starts, with the blanks in front of it. */
static const char *word_before(const char *line, const char *end)
{
    while (end > line && end[-1] != ' ')
        end--;
    while (end > line && end[-1] == ' ')
        end--;
    return end;
}

/* "ADDRESS PAGES", or Rockchip's "ADDRESS NAME PID PAGES", where the name may hold anything. */
static struct kbase_context parse_context(const char *line, bool has_pid)
{
    struct kbase_context context = {.pages = -1};
    const char *address = line + strspn(line, " "); /* a hidden one is padded */
    const char *rest = address + strcspn(address, " \n");
    uint64_t pid = 0, pages;

    if (has_pid) {
        size_t length = strcspn(rest, "\n");
        const char *numbers = word_before(rest, word_before(rest, rest + length));

        if (length < NAMED_COLUMNS_LENGTH || !text_take_u64(&numbers, &pid) || pid > INT_MAX)
            return context;
        rest = numbers;
    }
    if (is_last_number(rest, &pages))
        context = (struct kbase_context){.pid = (int)pid, .pages = (int64_t)pages};
    return context;
}

static void add_context(struct kbase_contexts *contexts, struct kbase_context context)
{
    if (contexts->count < KBASE_MAX_CONTEXTS)
        contexts->list[contexts->count++] = context;
    else
        contexts->overflowed = true;
}

static bool is_device_line(const char *line, uint64_t *pages)
{
    return text_after(line, "mali") && strcspn(line, "\n") == DEVICE_LINE_LENGTH &&
           is_last_number(line + strcspn(line, " \n"), pages);
}

static const char *find_device_line(const char *text, const char *device, uint64_t *pages)
{
    for (const char *line = text; line; line = text_next_line(line)) {
        const char *rest = text_after(line, device);

        if (rest && *rest == ' ' && is_device_line(line, pages))
            return line;
    }
    return NULL;
}

int kbase_parse_memory(const char *text, const char *device, struct kbase_memory *memory)
{
    uint64_t pages;
    const char *line = find_device_line(text, device, &pages);

    if (!line)
        return -EBADMSG;
    line = text_next_line(line);
    memory->pages = pages;
    memory->has_pids = line && text_after(line, "  <kctx> ");
    memory->contexts.count = 0;
    memory->contexts.overflowed = false;
    for (; line && !is_device_line(line, &pages); line = text_next_line(line)) {
        const char *rest = text_after(line, "  " CONTEXT_MARK);

        if (rest)
            add_context(&memory->contexts, parse_context(rest, memory->has_pids));
    }
    return 0;
}

static void scrub_address(const struct scrubbing *scrubbing, uint8_t *digits, size_t count)
{
    char text[2 * sizeof(uint64_t) + 1] = "";

    memcpy(text, digits, count);
    (void)text_format(text, sizeof(text), "%0*" PRIx64, (int)count,
                      scrubbing->token(scrubbing->tokens, strtoull(text, NULL, 16)));
    memcpy(digits, text, count);
}

/* Vendors add lines of their own, so any word that is long enough for an address counts as one. */
void kbase_scrub_memory(const void *context, const struct scrubbing *scrubbing, uint8_t *bytes,
                        size_t size)
{
    (void)context;
    for (size_t at = 0, count; at < size; at += count + 1) {
        bool marked = at >= 2 && memcmp(bytes + at - 2, "0x", 2) == 0;
        bool has_letter = false;

        for (count = 0; at + count < size && isxdigit(bytes[at + count]); count++)
            has_letter |= isalpha(bytes[at + count]) != 0;
        if ((count == 8 || count == 16) && (marked || has_letter))
            scrub_address(scrubbing, bytes + at, count);
    }
}

/* The name is "PID_SERIAL", and serial numbers rise. They wait in `pages` until they are sorted. */
static int newest_first(const void *left, const void *right)
{
    const struct kbase_context *a = left, *b = right;

    return (a->pages < b->pages) - (a->pages > b->pages);
}

void kbase_parse_context_names(const char *names, size_t length, struct kbase_contexts *contexts)
{
    contexts->count = 0;
    contexts->overflowed = false;
    FOR_EACH_NAME (name, names, (ssize_t)length) {
        const char *cursor = name;
        uint64_t pid, serial;

        if (text_take_u64(&cursor, &pid) && pid <= INT_MAX && *cursor++ == '_' &&
            text_take_u64(&cursor, &serial) && serial <= UINT32_MAX && !*cursor)
            add_context(contexts, (struct kbase_context){(int)pid, (int64_t)serial});
    }
    qsort(contexts->list, contexts->count, sizeof(*contexts->list), newest_first);
    for (unsigned i = 0; i < contexts->count; i++)
        contexts->list[i].pages = -1;
}

static bool could_be_reader(const struct kbase_context *context)
{
    return context->pages >= 0 && context->pages <= MOST_READER_PAGES;
}

/* Whether the table makes sense with this row as the driver's own. Past the end means none is. */
static bool fits_without(const struct kbase_contexts *named, const struct kbase_contexts *table,
                         int own_pid, unsigned row)
{
    if (row < table->count && !could_be_reader(&table->list[row]))
        return false;
    for (unsigned i = 0; i < named->count; i++)
        if (named->list[i].pid == own_pid && !could_be_reader(&table->list[i + (i >= row)]))
            return false;
    return true;
}

/*
 * While counters are read, the driver can have a context of its own, which has a row and no name.
 * Only the contexts that get the same row wherever that one may be are paired.
 */
void kbase_pair_contexts(struct kbase_contexts *named, const struct kbase_contexts *table,
                         int own_pid)
{
    unsigned first = UINT_MAX, last = 0;

    if (table->overflowed || table->count < named->count || table->count > named->count + 1)
        return;
    for (unsigned row = table->count > named->count ? 0 : named->count; row <= named->count;
         row++) {
        if (fits_without(named, table, own_pid, row)) {
            first = LESSER(first, row);
            last = row;
        }
    }
    for (unsigned i = 0; first <= last && i < named->count; i++)
        if (i < first || i >= last)
            named->list[i].pages = table->list[i + (i >= last)].pages;
}
