#include "common/units.h"

#include <math.h>
#include <string.h>

#include "common/text.h"

static const struct {
    const char *symbol;
    int decimals;
    double step; /* between prefixes, if it takes any */
} units[] = {
    [UNIT_PLAIN] = {"", 2, 0},      [UNIT_PERCENT] = {"%", 1, 0},
    [UNIT_SECONDS] = {" s", 3, 0},  [UNIT_HERTZ] = {"Hz", 0, 1000},
    [UNIT_BYTES] = {"B", 0, 1000},  [UNIT_BYTES_PER_SECOND] = {"B/s", 0, 1000},
    [UNIT_MEMORY] = {"B", 0, 1024}, [UNIT_CELSIUS] = {" C", 1, 0},
    [UNIT_WATTS] = {" W", 3, 0},    [UNIT_JOULES] = {" J", 3, 0},
    [UNIT_VOLTS] = {" V", 3, 0},
};

static struct quantity with_commas(double value)
{
    struct quantity result = {""};
    char digits[28], *out = result.text;

    (void)text_format(digits, sizeof(digits), "%.0f", fabs(value));
    if (value <= -0.5)
        *out++ = '-';
    for (size_t i = 0, count = strlen(digits); i < count; i++) {
        if (i > 0 && (count - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return result;
}

static struct quantity with_prefix(double value, const char *symbol, double step)
{
    static const char *const decimal[] = {"", "k", "M", "G", "T", "P"};
    static const char *const binary[] = {"", "Ki", "Mi", "Gi", "Ti", "Pi"};
    struct quantity result;
    size_t power = 0;

    for (; fabs(value) >= 999.5 && power + 1 < COUNT_OF(decimal); power++)
        value /= step;
    int decimals = power == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    (void)text_format(result.text, sizeof(result.text), "%.*f %s%s", decimals, value,
                      (step == 1000 ? decimal : binary)[power], symbol);
    return result;
}

struct quantity with_unit(double value, enum unit unit)
{
    struct quantity result = {"-"};

    if (!isfinite(value))
        return result;
    if (unit == UNIT_COUNT)
        return with_commas(value);
    if (units[unit].step > 0)
        return with_prefix(value, units[unit].symbol, units[unit].step);
    (void)text_format(result.text, sizeof(result.text), "%.*f%s", units[unit].decimals,
                      unit == UNIT_PERCENT ? 100 * value : value, units[unit].symbol);
    return result;
}
