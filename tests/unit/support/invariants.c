#include "tests/unit/support/invariants.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/text.h"
#include "exporter/http/exposition.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789_"
/* An application that has been absent for this long may start again from zero. */
#define FORGOTTEN_AFTER (60 * SECOND)

void breach(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    (void)fputs("broken invariant: ", stderr);
    (void)vfprintf(stderr, format, arguments);
    (void)fputc('\n', stderr);
    va_end(arguments);
    abort();
}

/* It decodes, where the program compares bytes, so that the two do not share a mistake. */
bool is_utf8(const char *text, size_t size)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text, *end = bytes + size;

    while (bytes < end) {
        uint32_t point = *bytes++;

        if (point < 0x80)
            continue;
        int length = __builtin_clz(~(point << 24));
        if (length < 2 || length > 4 || end - bytes < length - 1)
            return false;
        point &= 0x7fU >> length;
        for (int i = 1; i < length; i++, bytes++) {
            if (*bytes >> 6 != 2)
                return false;
            point = point << 6 | (*bytes & 0x3f);
        }
        if (point < least[length] || point > 0x10ffff || point >> 11 == 0xd800 >> 11)
            return false;
    }
    return true;
}

bool is_printable(const char *text)
{
    for (const uint8_t *at = (const uint8_t *)text; *at; at++)
        if (*at < ' ' || *at == 0x7f || (at[0] == 0xc2 && at[1] < 0xa0))
            return false;
    return is_utf8(text, strlen(text));
}

static const char *skip_label(const char *at)
{
    at += strspn(at, NAME_CHARACTERS);
    REQUIRE(at[0] == '=' && at[1] == '"');
    for (at += 2; *at != '"'; at++) {
        REQUIRE(*at != '\n' && *at != '\0');
        if (*at == '\\') {
            at++;
            REQUIRE(*at == '\\' || *at == '"' || *at == 'n');
        }
    }
    return at + 1;
}

static const char *check_line(const char *at, const struct snapshot *snapshot, unsigned row)
{
    char *end;

    at = text_after(at, metric_table[snapshot->rows[row].metric].name);
    REQUIRE(at != NULL);
    at += strspn(at, NAME_CHARACTERS);
    if (*at == '{') {
        do
            at = skip_label(at + 1);
        while (*at == ',');
        REQUIRE(*at == '}');
        at++;
    }
    double wanted = snapshot->values[row], printed = strtod(at, &end);
    if (*at != ' ' || *end != '\n' || !(fabs(printed - wanted) <= 1e-9 * (1 + fabs(wanted))))
        breach("%.17g is printed as \"%.40s\"", wanted, at);
    return end + 1;
}

static void check_body(const struct snapshot *snapshot, enum exposition_format format)
{
    struct exposition_choice choice = {.format = format, .collectors = EVERY_COLLECTOR};
    char *body = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&body, &size);

    REQUIRE(out && exposition_write(snapshot, choice, exposition_to_file, out) == 0);
    REQUIRE(fclose(out) == 0 && is_utf8(body, size));
    const char *at = body;
    for (unsigned row = 0; row < snapshot->header.row_count; row++) {
        if (metric_table[snapshot->rows[row].metric].flags & METRIC_PRIVATE)
            continue;
        while (*at == '#')
            at = strchr(at, '\n') + 1;
        at = check_line(at, snapshot, row);
    }
    REQUIRE(strcmp(at, format == FORMAT_OPENMETRICS ? "# EOF\n" : "") == 0);
    free(body);
}

void check_bodies(const struct snapshot *snapshot)
{
    check_body(snapshot, FORMAT_PROMETHEUS);
    check_body(snapshot, FORMAT_OPENMETRICS);
}

const char *series_text(const struct snapshot *snapshot, unsigned row, char text[SERIES_TEXT_SIZE])
{
    enum metric metric = snapshot->rows[row].metric;
    unsigned count = metric_label_count(metric);

    (void)text_format(text, SERIES_TEXT_SIZE, "%s%s", metric_table[metric].name, count ? "{" : "");
    for (unsigned i = 0; i < count; i++)
        (void)text_format(text + strlen(text), SERIES_TEXT_SIZE - strlen(text), "%s%c",
                          snapshot_label(snapshot, row, i), i + 1 < count ? ',' : '}');
    return text;
}

struct account {
    struct account *next; /* of the same metric */
    double value;
    int64_t seen_ns;
    unsigned check;
    size_t size;
    char labels[];
};

struct ledger {
    unsigned checks;
    uint32_t layout;
    struct account *by_metric[METRIC_COUNT];
    struct account *by_row[SNAPSHOT_MAX_ROWS];
};

struct ledger *ledger_new(void)
{
    struct ledger *ledger = calloc(1, sizeof(*ledger));

    REQUIRE(ledger != NULL);
    return ledger;
}

void ledger_free(struct ledger *ledger)
{
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        for (struct account *account = ledger->by_metric[metric], *next; account; account = next) {
            next = account->next;
            free(account);
        }
    }
    free(ledger);
}

static struct account *account_of(struct ledger *ledger, const struct snapshot *snapshot,
                                  unsigned row)
{
    const struct snapshot_row *rows = snapshot->rows;
    const char *labels = snapshot->labels + rows[row].labels;
    bool last = row + 1 == snapshot->header.row_count;
    size_t size = (last ? snapshot->header.label_bytes : rows[row + 1].labels) - rows[row].labels;
    struct account **link = &ledger->by_metric[rows[row].metric];

    while (*link && ((*link)->size != size || memcmp((*link)->labels, labels, size) != 0))
        link = &(*link)->next;
    if (!*link) {
        *link = calloc(1, sizeof(**link) + size);
        REQUIRE(*link != NULL);
        (*link)->size = size;
        memcpy((*link)->labels, labels, size);
    }
    return *link;
}

static bool is_in_range(enum metric metric, double value)
{
    switch (metric) {
    case METRIC_BUSY_RATIO:
    case METRIC_BUSY_PEAK:
    case METRIC_CAPACITY_RATIO:
    case METRIC_ENGINE_RATIO:
    case METRIC_HWCNT_COVERAGE:
    case METRIC_UNIT_RATIO:
    case METRIC_CULLED_RATIO:
    case METRIC_CPU_PMU_RUNNING:
    case METRIC_COLLECTOR_UP:
        return value >= 0 && value <= 1;
    case METRIC_TEMPERATURE:
        return value > -273.15;
    default:
        return metric_table[metric].type == TYPE_INFO ? value == 1 : value >= 0;
    }
}

static void check_row(struct ledger *ledger, const struct snapshot *snapshot, unsigned row)
{
    enum metric metric = snapshot->rows[row].metric;
    const struct metric_info *info = &metric_table[metric];
    struct account *account = ledger->by_row[row];
    double value = snapshot->values[row];
    int64_t now_ns = snapshot->header.elapsed_ns;
    bool is_total = info->type == TYPE_COUNTER || info->type == TYPE_HISTOGRAM;
    bool forgotten = info->flags & METRIC_TRANSIENT && account->check + 1 != ledger->checks &&
                     now_ns - account->seen_ns >= FORGOTTEN_AFTER;
    char text[SERIES_TEXT_SIZE];

    if (!isfinite(value) || !is_in_range(metric, value))
        breach("%s is %.17g", series_text(snapshot, row, text), value);
    if (account->check == ledger->checks)
        breach("%s is there twice", series_text(snapshot, row, text));
    if (is_total && !forgotten && value < account->value)
        breach("%s fell from %.17g to %.17g", series_text(snapshot, row, text), account->value,
               value);
    account->value = value;
    account->seen_ns = now_ns;
    account->check = ledger->checks;
}

void ledger_check(struct ledger *ledger, const struct snapshot *snapshot)
{
    bool new_rows = ++ledger->checks == 1 || snapshot->header.layout != ledger->layout;
    unsigned budgeted = 0;

    ledger->layout = snapshot->header.layout;
    for (unsigned row = 0; row < snapshot->header.row_count; row++) {
        unsigned flags = metric_table[snapshot->rows[row].metric].flags;

        if (new_rows)
            ledger->by_row[row] = account_of(ledger, snapshot, row);
        REQUIRE(!(flags & METRIC_PRIVATE));
        budgeted += !(flags & METRIC_ON_REQUEST);
        check_row(ledger, snapshot, row);
    }
    REQUIRE(budgeted <= SERIES_BUDGET);
}
