#include "exporter/http/exposition.h"

#include <errno.h>
#include <string.h>

#include "common/base.h"
#include "common/number.h"
#include "common/text.h"

_Static_assert(COLLECTOR_COUNT < 32, "a set of collectors is 32 bits");

struct writer {
    exposition_sink *sink;
    void *context;
    int error;
    size_t used;
    char piece[4096];
};

struct span {
    const char *start;
    size_t length;
};

/* What the rows of one metric have in common. */
struct family {
    const struct metric_info *info;
    struct span name;
    struct span labels[MAX_LABELS];
    unsigned label_count;
};

static void flush(struct writer *writer)
{
    if (writer->error == 0)
        writer->error = writer->sink(writer->context, writer->piece, writer->used);
    writer->used = 0;
}

static inline void put_char(struct writer *writer, char c)
{
    if (writer->used == sizeof(writer->piece))
        flush(writer);
    writer->piece[writer->used++] = c;
}

static inline void put(struct writer *writer, const char *bytes, size_t length)
{
    if (length <= sizeof(writer->piece) - writer->used) {
        memcpy(writer->piece + writer->used, bytes, length);
        writer->used += length;
        return;
    }
    while (length--)
        put_char(writer, *bytes++);
}

static inline void put_text(struct writer *writer, const char *text)
{
    put(writer, text, strlen(text));
}

/* Returns what follows the value's terminator. */
static const char *put_label_value(struct writer *writer, const char *value)
{
    for (char c; (c = *value++) != '\0';) {
        if (c == '\\' || c == '"' || c == '\n')
            put_char(writer, '\\');
        put_char(writer, c == '\n' ? 'n' : c);
    }
    return value;
}

static void describe_family(enum metric metric, struct family *family)
{
    const struct metric_info *info = &metric_table[metric];

    family->info = info;
    family->name = (struct span){info->name, strlen(info->name)};
    family->label_count = 0;
    for (const char *label = info->labels; *label && family->label_count < MAX_LABELS;) {
        const char *end = strchrnul(label, ',');

        family->labels[family->label_count++] = (struct span){label, (size_t)(end - label)};
        label = *end ? end + 1 : end;
    }
}

static inline void put_comment(struct writer *writer, const char *start, struct span name,
                               const char *text)
{
    put_text(writer, start);
    put(writer, name.start, name.length);
    put_char(writer, ' ');
    put_text(writer, text);
    put_char(writer, '\n');
}

/* The formats escape help differently, so the table's test allows nothing there that needs it. */
static void put_metadata(struct writer *writer, const struct family *family,
                         enum exposition_format format)
{
    static const struct {
        const char *prometheus, *openmetrics;
        size_t suffix; /* what OpenMetrics takes off the name to get the family's */
    } types[] = {
        [TYPE_COUNTER] = {"counter", "counter", sizeof("_total") - 1},
        [TYPE_GAUGE] = {"gauge", "gauge", 0},
        [TYPE_INFO] = {"gauge", "info", sizeof("_info") - 1},
        [TYPE_HISTOGRAM] = {"histogram", "histogram", 0},
    };
    const struct metric_info *info = family->info;
    struct span name = family->name;

    if (format == FORMAT_PROMETHEUS) {
        put_comment(writer, "# HELP ", name, info->help);
        put_comment(writer, "# TYPE ", name, types[info->type].prometheus);
        return;
    }
    name.length -= types[info->type].suffix;
    put_comment(writer, "# TYPE ", name, types[info->type].openmetrics);
    if (*info->unit)
        put_comment(writer, "# UNIT ", name, info->unit);
    put_comment(writer, "# HELP ", name, info->help);
}

/* Ends the name of a histogram's row, and returns whether "le" only stood in for that. */
static bool put_histogram_suffix(struct writer *writer, unsigned label_count, const char *value)
{
    for (unsigned i = 1; i < label_count; i++)
        value += strlen(value) + 1;
    if (strcmp(value, HISTOGRAM_COUNT) == 0 || strcmp(value, HISTOGRAM_SUM) == 0) {
        put_text(writer, value);
        return true;
    }
    put_text(writer, "_bucket");
    return false;
}

static void put_row(struct writer *writer, const struct family *family, const char *value,
                    double number)
{
    unsigned label_count = family->label_count;
    char separator = '{';

    put(writer, family->name.start, family->name.length);
    if (family->info->type == TYPE_HISTOGRAM && label_count > 0 &&
        put_histogram_suffix(writer, label_count, value))
        label_count--;
    for (unsigned i = 0; i < label_count; i++) {
        if (*value == '\0') {
            value++;
            continue;
        }
        put_char(writer, separator);
        put(writer, family->labels[i].start, family->labels[i].length);
        put_text(writer, "=\"");
        value = put_label_value(writer, value);
        put_char(writer, '"');
        separator = ',';
    }
    if (separator == ',')
        put_char(writer, '}');
    put_char(writer, ' ');
    if (sizeof(writer->piece) - writer->used < NUMBER_SIZE)
        flush(writer);
    writer->used += number_format(writer->piece + writer->used, number);
    put_char(writer, '\n');
}

static bool is_chosen(const struct metric_info *info, struct exposition_choice choice)
{
    if ((info->flags & METRIC_PRIVATE) || !(choice.collectors & COLLECTOR_BIT(info->collector)))
        return false;
    return !choice.without_process || !text_after(info->name, "process_");
}

int exposition_write(const struct snapshot *snapshot, struct exposition_choice choice,
                     exposition_sink *sink, void *context)
{
    struct writer writer = {.sink = sink, .context = context};
    struct family family = {.info = NULL};

    for (unsigned i = 0; i < snapshot->header.row_count; i++) {
        const struct snapshot_row *row = &snapshot->rows[i];

        if (family.info != &metric_table[row->metric]) {
            if (!is_chosen(&metric_table[row->metric], choice))
                continue;
            describe_family(row->metric, &family);
            put_metadata(&writer, &family, choice.format);
        }
        put_row(&writer, &family, snapshot->labels + row->labels, snapshot->values[i]);
    }
    if (choice.format == FORMAT_OPENMETRICS)
        put_text(&writer, "# EOF\n");
    flush(&writer);
    return writer.error;
}

int exposition_to_file(void *file, const char *bytes, size_t size)
{
    return fwrite(bytes, 1, size, file) == size ? 0 : -errno;
}

int exposition_print(const struct snapshot *snapshot, FILE *out)
{
    struct exposition_choice all = {.format = FORMAT_PROMETHEUS, .collectors = EVERY_COLLECTOR};
    int error = exposition_write(snapshot, all, exposition_to_file, out);

    return error == 0 && fflush(out) != 0 ? -errno : error;
}
