#include "collectors/utgard/parse.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <string.h>

#include "common/text.h"

#define TOTAL_LINE "\nMali mem usage:"
/* A name can hold a newline and digits, but is too short to pass for a row. */
#define SHORTEST_ROW 40

enum column {
    PID,
    OWN,
    OWN_PEAK,
    EXTERNAL,
    UMP,
    DMA,
    SWAP,
    COLUMN_COUNT
};

/* The header, and the rule below it. */
struct table {
    unsigned columns; /* 0 if the header is not the one that we know */
    size_t rows_at;
};

static size_t line_length(const char *line, size_t size)
{
    const char *end = memchr(line, '\n', size);

    return end ? (size_t)(end - line) : size;
}

static struct table find_table(const char *text, size_t size)
{
    size_t header = line_length(text, size);

    if (header == size || !memmem(text, header, "dma_mem", strlen("dma_mem")))
        return (struct table){0};
    return (struct table){
        .columns = memmem(text, header, "swap_mem", strlen("swap_mem")) ? COLUMN_COUNT : SWAP,
        .rows_at = header + 1 + line_length(text + header + 1, size - header - 1) + 1,
    };
}

/* Takes the numbers from the right. Returns the length of the name, or -1 if this is no row. */
static ssize_t split_row(const char *line, size_t length, unsigned columns,
                         uint32_t values[COLUMN_COUNT])
{
    if (length < SHORTEST_ROW)
        return -1;
    while (columns-- > 0) {
        uint64_t value = 0, weight = 1;

        while (length > 0 && line[length - 1] == ' ')
            length--;
        for (; length > 0 && isdigit((unsigned char)line[length - 1]) && weight <= UINT32_MAX;
             weight *= 10)
            value += weight * (uint64_t)(line[--length] - '0');
        if (weight == 1 || value > UINT32_MAX || length == 0 || line[length - 1] != ' ')
            return -1;
        values[columns] = (uint32_t)value;
    }
    return (ssize_t)length;
}

/* The last such line, since a name could imitate one. */
static const char *find_total(const char *text, size_t size)
{
    const char *total = NULL;

    for (const char *at = text;
         (at = memmem(at, size - (size_t)(at - text), TOTAL_LINE, strlen(TOTAL_LINE))); at++)
        total = at;
    return total;
}

static void add_session(struct utgard_memory *memory, const uint32_t values[COLUMN_COUNT])
{
    if (memory->count == UTGARD_MAX_SESSIONS) {
        memory->overflowed = true;
        return;
    }
    memory->sessions[memory->count++] = (struct utgard_session){
        .pid = values[PID] <= INT_MAX ? (int)values[PID] : 0,
        .own_bytes = values[OWN],
        .imported_bytes = (uint64_t)values[EXTERNAL] + values[UMP] + values[DMA],
    };
}

int utgard_parse_memory(const char *text, struct utgard_memory *memory)
{
    size_t size = strlen(text);
    struct table table = find_table(text, size);
    const char *total = find_total(text, size);
    const char *cursor = total ? total + strlen(TOTAL_LINE) : "";
    uint64_t bytes;

    if (!table.columns || !text_take_u64(&cursor, &bytes) || *cursor != '\n' || bytes > UINT32_MAX)
        return -EBADMSG;
    memory->total_bytes = (uint32_t)bytes;
    memory->count = 0;
    memory->overflowed = false;
    for (size_t at = table.rows_at, length; at < (size_t)(total - text); at += length + 1) {
        uint32_t values[COLUMN_COUNT];

        length = line_length(text + at, size - at);
        if (split_row(text + at, length, table.columns, values) >= 0)
            add_session(memory, values);
    }
    return 0;
}

void utgard_scrub_memory(const void *context, const struct scrubbing *scrubbing, uint8_t *bytes,
                         size_t size)
{
    char *text = (char *)bytes;
    struct table table = find_table(text, size);
    const char *total = find_total(text, size);
    size_t end = total ? (size_t)(total - text) : size;

    (void)context;
    (void)scrubbing;
    for (size_t at = table.rows_at, length; table.columns && at < end; at += length + 1) {
        uint32_t values[COLUMN_COUNT];

        length = line_length(text + at, size - at);
        ssize_t name_length = split_row(text + at, length, table.columns, values);
        memset(text + at, ' ', name_length < 0 ? length : (size_t)name_length);
    }
}

/* What follows the words, if the line that they are on is whole. */
static const char *find_line(const char *text, const char *words)
{
    const char *line = strstr(text, words);

    return line && strchr(line, '\n') ? line + strlen(words) : NULL;
}

int utgard_parse_state(const char *text, struct utgard_state *state)
{
    const char *vertex = find_line(text, "GP group is in state ");
    const char *physical = find_line(text, "Physical PP groups in WORKING state (count =");
    const char *joined = find_line(text, "Virtual PP group is in state ");
    uint64_t working_cores;

    if (!vertex || !physical || !text_take_u64(&physical, &working_cores))
        return -EBADMSG;
    /* The driver cuts the text at one page, which can take a Mali-450's virtual group with it. */
    if (!working_cores && !joined && strcmp(text + strlen(text) - 2, "\n\n") != 0)
        return -EBADMSG;
    state->vertex_working = text_after(vertex, "WORKING") != NULL;
    state->fragment_working = working_cores > 0 || (joined && text_after(joined, "WORKING"));
    return 0;
}

void utgard_scrub_state(const void *context, const struct scrubbing *scrubbing, uint8_t *bytes,
                        size_t size)
{
    (void)context;
    (void)scrubbing;
    for (size_t at = 0, count; at < size; at += count + 1) {
        for (count = 0; at + count < size && isxdigit(bytes[at + count]); count++)
            ;
        if (count >= 8)
            memset(bytes + at, '0', count);
    }
}
