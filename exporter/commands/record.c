/* record: a row for each sample, as CSV (RFC 4180) or as a JSON object a line. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/json.h"
#include "common/log.h"
#include "common/number.h"
#include "common/text.h"
#include "exporter/commands/commands.h"
#include "exporter/commands/recording.h"

#define DEFAULT_METRICS                                                                            \
    "busy_ratio,engine_busy_ratio,jobs,frequency_hertz,active_cycles,bus_bytes,pixels,"            \
    "primitives,temperature_celsius,power_watts,cpu_cycles,cpu_instructions"
/* Text of COLUMN_NAME_SIZE, with every byte escaped. */
#define ENCODED_SIZE (6 * COLUMN_NAME_SIZE + 8)

enum {
    TIME,
    MONOTONIC,
    LENGTH,
    MISSED,
    DROPPED,
    CARRIED,
    FIXED_COUNT
};

static const char *const fixed_names[FIXED_COUNT] = {
    "time",         "monotonic_seconds", "interval_seconds",
    "missed_ticks", "dropped_rows",      "carried_cells",
};

struct cell {
    char *key;      /* in JSON, with its colon */
    bool postponed; /* its next value covers the rows since its last */
    bool has_counted;
};

struct record {
    struct recording recording;
    bool as_json;
    struct cell *cells; /* the fixed ones, and then the columns' */
    size_t cell_count;
    char *line;
    char encoded[ENCODED_SIZE];
    FILE *encoder; /* writes to `encoded` */
    time_t second;
    char second_text[32];
    int64_t dropped, newly_dropped, lost_samples;
};

static char *put_csv_text(char *at, const char *text)
{
    char printable[COLUMN_NAME_SIZE];

    (void)text_make_printable(printable, sizeof(printable), text);
    bool is_formula = strspn(printable + strspn(printable, " "), "=+-@") > 0;
    /* Where the comma is the decimal sign, spreadsheets also split at a semicolon. */
    bool needs_quotes = is_formula || strpbrk(printable, ",;\"");
    if (needs_quotes)
        *at++ = '"';
    if (is_formula)
        *at++ = '\'';
    for (const char *c = printable; *c; c++) {
        if (*c == '"')
            *at++ = '"';
        *at++ = *c;
    }
    if (needs_quotes)
        *at++ = '"';
    return at;
}

static char *put_text(struct record *record, char *at, const char *text)
{
    if (!record->as_json)
        return text ? put_csv_text(at, text) : at;
    rewind(record->encoder);
    json_text(&(struct json){.out = record->encoder}, NULL, text);
    (void)fflush(record->encoder);
    return mempcpy(at, record->encoded, (size_t)ftell(record->encoder));
}

static char *put_key(const struct record *record, char *at, size_t cell)
{
    if (cell > 0)
        *at++ = ',';
    return record->as_json ? stpcpy(at, record->cells[cell].key) : at;
}

static char *put_number(const struct record *record, char *at, size_t cell, double value)
{
    at = put_key(record, at, cell);
    if (isfinite(value))
        return at + number_format(at, value);
    return record->as_json ? stpcpy(at, "null") : at;
}

static char *put_time(struct record *record, char *at, int64_t wall_ns)
{
    time_t second = (time_t)(wall_ns / SECOND);
    char microseconds[NUMBER_SIZE];
    struct tm parts;

    if (second != record->second && gmtime_r(&second, &parts))
        (void)strftime(record->second_text, sizeof(record->second_text), "%FT%T.", &parts);
    record->second = second;
    /* The leading 1 keeps the zeros. */
    (void)number_format(microseconds, (double)(1000000 + (int)(wall_ns % SECOND / MICROSECOND)));
    at = stpcpy(put_key(record, at, TIME), record->as_json ? "\"" : "");
    at = mempcpy(stpcpy(at, record->second_text), microseconds + 1, 6);
    return stpcpy(at, record->as_json ? "Z\"" : "Z");
}

/* Returns how many totals also cover earlier rows. */
static unsigned look_over_totals(struct record *record, const struct snapshot *snapshot)
{
    const struct columns *columns = &record->recording.columns;
    unsigned carried = 0;
    bool lost = false;

    for (size_t i = 0; i < columns->count; i++) {
        struct cell *cell = &record->cells[FIXED_COUNT + i];
        double value = column_value(&columns->items[i], snapshot);

        carried += cell->postponed && isfinite(value);
        lost |= cell->has_counted && isnan(value);
        cell->postponed = value == STEP_POSTPONED;
        cell->has_counted |= columns->items[i].is_total && isfinite(value);
    }
    record->lost_samples += lost;
    return carried;
}

static void write_row(void *context, const struct step *step)
{
    struct record *record = context;
    struct columns *columns = &record->recording.columns;
    char *at = stpcpy(record->line, record->as_json ? "{" : "");

    columns_follow(columns, step->snapshot);
    at = put_time(record, at, step->wall_ns);
    at = put_number(record, at, MONOTONIC, to_seconds(step->monotonic_ns));
    at = put_number(record, at, LENGTH, to_seconds(step->length_ns));
    at = put_number(record, at, MISSED, step->snapshot->header.missed_ticks);
    at = put_number(record, at, DROPPED, (double)record->newly_dropped);
    at = put_number(record, at, CARRIED, look_over_totals(record, step->snapshot));
    for (size_t i = 0; i < columns->count; i++) {
        const struct column *column = &columns->items[i];

        if (column->text_label < 0)
            at = put_number(record, at, FIXED_COUNT + i, column_value(column, step->snapshot));
        else
            at = put_text(record, put_key(record, at, FIXED_COUNT + i),
                          column_text(column, step->snapshot));
    }
    at = stpcpy(at, record->as_json ? "}\n" : "\r\n");
    bool queued = spool_put(record->recording.spool, record->line, (size_t)(at - record->line));
    record->newly_dropped = queued ? 0 : record->newly_dropped + 1;
    record->dropped += !queued;
}

static const char *name_of(const struct record *record, size_t cell)
{
    return cell < FIXED_COUNT ? fixed_names[cell]
                              : record->recording.columns.items[cell - FIXED_COUNT].name;
}

static bool make_keys(struct record *record)
{
    for (size_t i = 0; i < record->cell_count; i++) {
        (void)stpcpy(put_text(record, record->line, name_of(record, i)), ":");
        record->cells[i].key = strdup(record->line);
        if (!record->cells[i].key)
            return false;
    }
    return true;
}

static bool write_header(struct record *record)
{
    char *at = record->line;

    for (size_t i = 0; i < record->cell_count; i++)
        at = put_csv_text(put_key(record, at, i), name_of(record, i));
    at = stpcpy(at, "\r\n");
    return spool_put(record->recording.spool, record->line, (size_t)(at - record->line));
}

static int begin(void *context, const struct readings *readings)
{
    struct record *record = context;
    size_t count = FIXED_COUNT + record->recording.columns.count;

    (void)readings;
    if (count == FIXED_COUNT) {
        log_error("there is nothing to record; mali-exporter doctor may say why");
        return -ENOENT;
    }
    record->cells = calloc(count, sizeof(*record->cells));
    record->cell_count = record->cells ? count : 0;
    record->line = malloc(count * 2 * ENCODED_SIZE);
    record->encoder = fmemopen(record->encoded, sizeof(record->encoded), "w");
    if (record->cells && record->line && record->encoder &&
        (record->as_json ? make_keys(record) : write_header(record)))
        return 0;
    log_error("there is not enough memory");
    return -ENOMEM;
}

static void report_losses(void *context)
{
    const struct record *record = context;

    if (record->recording.missed_ticks > 0)
        log_warn("%" PRId64 " ticks were missed; the row after each gap covers it",
                 record->recording.missed_ticks);
    if (record->dropped > 0)
        log_warn("%" PRId64 " of %" PRId64 " rows were dropped, as the output was too slow",
                 record->dropped, record->recording.steps);
    if (record->lost_samples > 0)
        log_warn("%" PRId64 " rows lack a count that could not be read; those cells are empty",
                 record->lost_samples);
}

int record_main(const struct invocation *invocation)
{
    static const struct recording_format format = {DEFAULT_METRICS, "", begin, write_row,
                                                   report_losses};
    struct record *record = calloc(1, sizeof(*record));

    if (!record) {
        log_error("there is not enough memory");
        return EXIT_FAILURE;
    }
    record->as_json = invocation->settings.json;
    record->second = -1;
    record->recording.format = &format;
    record->recording.context = record;
    int status = recording_run(&record->recording, invocation);
    for (size_t i = 0; i < record->cell_count; i++)
        free(record->cells[i].key);
    if (record->encoder)
        (void)fclose(record->encoder);
    free(record->cells);
    free(record->line);
    free(record);
    return status;
}
