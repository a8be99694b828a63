/* Numbers for people, in ASCII. */
#pragma once

enum unit {
    UNIT_COUNT,   /* 1,234,567 */
    UNIT_PLAIN,   /* 1.25 */
    UNIT_PERCENT, /* of a ratio: 12.5% */
    UNIT_SECONDS,
    UNIT_HERTZ,
    UNIT_BYTES,  /* traffic, in powers of 1000 */
    UNIT_MEMORY, /* in powers of 1024 */
    UNIT_BYTES_PER_SECOND,
    UNIT_CELSIUS,
    UNIT_WATTS,
    UNIT_JOULES,
    UNIT_VOLTS,
};

/* Returned by value, so that `with_unit(x, unit).text` can stand in a printf. */
struct quantity {
    char text[40];
};

/* NaN, which stands for unknown, gives "-". */
struct quantity with_unit(double value, enum unit unit);
