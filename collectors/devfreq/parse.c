#include "collectors/devfreq/parse.h"

#include <errno.h>
#include <string.h>

#include "common/text.h"

#define NEW_COUNT_WIDTH 10
#define OLD_COUNT_WIDTH 8
#define TIME_WIDTH 10

static bool ends_line(const char *cursor)
{
    return cursor[strspn(cursor, " ")] == '\n';
}

int parse_clock_list(const char *text, struct clock_list *list)
{
    struct clock_list found = {0, 0};
    uint64_t clock;

    while (text_take_u64(&text, &clock)) {
        found.count++;
        found.top = GREATER(found.top, clock);
    }
    if (!ends_line(text) || text[strspn(text, " \n")])
        return -EBADMSG;
    *list = found;
    return 0;
}

/*
 * Where the time starts among a row's cells, or NULL. The kernel pads its columns but does not
 * separate them, so a number that fills its column runs into the one before.
 */
static const char *find_time(const char *cells, unsigned states, bool old_form)
{
    const char *last = NULL, *end = cells;
    unsigned words = 0;

    for (const char *at = cells; *at != '\n'; at++) {
        if (*at == ' ')
            continue;
        if (*at < '0' || *at > '9')
            return NULL;
        if (at == cells || at[-1] == ' ') {
            words++;
            last = at;
        }
        end = at + 1;
    }
    if (words > states)
        return words == states + 1 ? last : NULL;

    size_t counts_width = (size_t)states * (old_form ? OLD_COUNT_WIDTH : NEW_COUNT_WIDTH);
    if ((size_t)(end - cells) < counts_width + TIME_WIDTH)
        return NULL;
    /* In the old form a count can outgrow its column, and in the new one the time can. */
    return old_form ? end - TIME_WIDTH : cells + counts_width;
}

static bool parse_row(const char *line, bool old_form, struct trans_stat *stat, unsigned row)
{
    /* The marker is on every row or on none in some kernels, so it tells nothing. */
    line += *line == '*';
    if (!text_take_u64(&line, &stat->rows[row].hertz) || *line != ':')
        return false;
    const char *time = find_time(line + 1, stat->count, old_form);
    return time && text_take_u64(&time, &stat->rows[row].milliseconds) && ends_line(time);
}

static bool parse_total(const char *text, struct trans_stat *stat)
{
    uint64_t total;

    if (!text_take_u64(&text, &total) || total > UINT32_MAX || !ends_line(text))
        return false;
    stat->has_transitions = true;
    stat->transitions = (uint32_t)total;
    return true;
}

int parse_trans_stat(const char *text, struct trans_stat *stat)
{
    struct trans_stat found = {0};
    size_t indent = strspn(text, " ");
    const char *header = text_next_line(text), *total = NULL;

    if (text_after(text, "Not Supported.")) {
        *stat = found;
        return 0;
    }
    if (!text_after(text + indent, "From") || !header)
        return -EBADMSG;

    /* The header's clocks run together, so the rows say how many there are. */
    for (const char *line = text_next_line(header); line && !total; line = text_next_line(line)) {
        total = text_after(line, "Total transition :");
        found.count += !total;
    }
    if (found.count > TRANS_STAT_MAX_ROWS || (total ? !parse_total(total, &found) : !found.count))
        return -EBADMSG;

    const char *line = header;
    for (unsigned row = 0; row < found.count; row++) {
        line = text_next_line(line);
        if (!parse_row(line, indent == 3, &found, row))
            return -EBADMSG;
    }
    *stat = found;
    return 0;
}

int parse_load(const char *text, unsigned *percent)
{
    uint64_t load, hertz;

    if (!text_take_u64(&text, &load) || load > 100)
        return -EBADMSG;
    if (*text == '@') {
        text++;
        text = text_take_u64(&text, &hertz) ? text_after(text, "Hz") : NULL;
    }
    if (!text || !ends_line(text))
        return -EBADMSG;
    *percent = (unsigned)load;
    return 0;
}
