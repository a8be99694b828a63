#include "exporter/config/duration.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "common/clock.h"
#include "common/text.h"

#define DAY (86400 * SECOND)
#define MALFORMED "is no duration; write one such as 500ms, 1.5s or 1m30s"
#define TOO_LONG "is too long a time"

static const struct unit {
    const char *name;
    int64_t ns;
} units[] = {
    {"y", 365 * DAY},     {"w", 7 * DAY},      {"d", DAY},
    {"h", 3600 * SECOND}, {"m", 60 * SECOND},  {"s", SECOND},
    {"ms", MILLISECOND},  {"us", MICROSECOND}, {"ns", 1},
};

static const struct unit *take_unit(const char **cursor)
{
    const char *name = *cursor + strspn(*cursor, " ");
    size_t length = 0;

    while (isalpha((unsigned char)name[length]))
        length++;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strlen(units[i].name) == length && strncasecmp(name, units[i].name, length) == 0) {
            *cursor = name + length;
            return &units[i];
        }
    }
    return NULL;
}

/* One number with its unit. strtod() is no use here: it follows the locale and takes "1e3". */
static const char *take_term(const char **cursor, const struct unit **unit, int64_t *ns)
{
    const char *at = *cursor + strspn(*cursor, " "), *fraction = "";
    uint64_t whole = 0;

    if (*at != '.' && !text_take_u64(&at, &whole))
        return isdigit((unsigned char)*at) ? TOO_LONG : MALFORMED;
    if (*at == '.') {
        fraction = ++at;
        at += strspn(at, "0123456789");
        if (at == fraction)
            return MALFORMED;
    }
    if (*at == ',' && isdigit((unsigned char)at[1]))
        return "has a comma; write a decimal point, as in 1.5s, and do not group digits";
    if (*at == '\0')
        return "has no unit; add one of ms, s, m, h and d, as in 500ms or 15s";
    *unit = take_unit(&at);
    if (!*unit)
        return MALFORMED;
    if (whole >= (uint64_t)(INT64_MAX / (*unit)->ns))
        return TOO_LONG;
    *ns = (int64_t)whole * (*unit)->ns;
    for (int64_t place = (*unit)->ns / 10; isdigit((unsigned char)*fraction); place /= 10)
        *ns += (*fraction++ - '0') * place;
    *cursor = at;
    return NULL;
}

const char *duration_parse(const char *text, int64_t *ns)
{
    const struct unit *previous = NULL;
    int64_t total = 0;

    if (strcmp(text, "0") == 0) {
        *ns = 0;
        return NULL;
    }
    do {
        const struct unit *unit = NULL;
        int64_t term = 0;
        const char *fault = take_term(&text, &unit, &term);

        if (fault)
            return fault;
        if (previous && unit <= previous)
            return "must name each unit once, largest first, as in 1m30s";
        if (term > INT64_MAX - total)
            return TOO_LONG;
        total += term;
        previous = unit;
    } while (*text);
    *ns = total;
    return NULL;
}

const char *duration_format(char *out, size_t size, int64_t ns)
{
    const struct unit *unit = units;

    while (ns % unit->ns != 0)
        unit++;
    text_format(out, size, "%" PRId64 "%s", ns / unit->ns, ns ? unit->name : "");
    return out;
}
