#include "common/number.h"

#include <math.h>
#include <stdint.h>
#include <stdio.h>

#define MOST_DECIMALS 9
#define SIGNIFICANT_DIGITS 15
#define WHOLE_DIGITS 18

static const uint64_t powers_of_ten[WHOLE_DIGITS + 1] = {
    1,
    10,
    100,
    1000,
    10000,
    100000,
    1000000,
    10000000,
    100000000,
    1000000000,
    10000000000,
    100000000000,
    1000000000000,
    10000000000000,
    100000000000000,
    1000000000000000,
    10000000000000000,
    100000000000000000,
    1000000000000000000,
};

static unsigned count_digits(uint64_t number)
{
    unsigned digits = 1;

    while (digits <= WHOLE_DIGITS && number >= powers_of_ten[digits])
        digits++;
    return digits;
}

static char *put_digits(char *out, uint64_t number, unsigned digits)
{
    char *at = out + digits;

    /* A 64-bit division is a library call on 32-bit Arm. */
    for (; number > UINT32_MAX; number /= 10)
        *--at = (char)('0' + number % 10);
    for (uint32_t rest = (uint32_t)number; at > out; rest /= 10)
        *--at = (char)('0' + rest % 10);
    return out + digits;
}

size_t number_format(char out[NUMBER_SIZE], double value)
{
    double magnitude = fabs(value);
    char *at = out;

    if (magnitude >= (double)powers_of_ten[WHOLE_DIGITS])
        return (size_t)snprintf(out, NUMBER_SIZE, "%.17g", value);

    uint64_t whole = (uint64_t)(int64_t)magnitude;
    unsigned digits = count_digits(whole);

    if (value == (double)(int64_t)whole)
        return (size_t)(put_digits(out, whole, digits) - out);

    unsigned decimals = digits < SIGNIFICANT_DIGITS ? SIGNIFICANT_DIGITS - digits : 0;

    if (decimals > MOST_DECIMALS)
        decimals = MOST_DECIMALS;

    uint32_t one = (uint32_t)powers_of_ten[decimals];
    uint32_t fraction = (uint32_t)((magnitude - (double)(int64_t)whole) * one + 0.5);

    if (fraction == one) {
        fraction = 0;
        digits = count_digits(++whole);
    }
    if (value < 0 && (whole != 0 || fraction != 0))
        *at++ = '-';
    at = put_digits(at, whole, digits);
    if (fraction != 0) {
        *at++ = '.';
        at = put_digits(at, fraction, decimals);
        while (at[-1] == '0')
            at--;
    }
    return (size_t)(at - out);
}
