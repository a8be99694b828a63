/* Sample values as text. printf would cost more than all the rest of a scrape. */
#pragma once

#include <stddef.h>

#define NUMBER_SIZE 32

/*
 * Whole numbers are exact. Fractions have up to 9 decimals and 15 significant digits, beyond which
 * a double holds only noise. The value must be finite. Returns the length, and does not terminate.
 */
size_t number_format(char out[NUMBER_SIZE], double value);
