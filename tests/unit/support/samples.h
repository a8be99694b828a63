/* Other people's data, which may not be passed on. Tests use it if it lies beside the repository.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define OUTSIDE_DATA "../shared/reference"

/* Texts of real boards are in OUTSIDE_DATA/samples, or the folder that KERNEL_SAMPLES names. */
const char *samples_folder(void);
/* Skips the test if there is no such folder. */
void sample_read(const char *name, char *text, size_t size);

/* Gets a sample's name and its part of expected.json. False if it is of another kind. */
typedef bool sample_checker(const char *name, const char *expected);
/* Fails if no sample was checked. */
void samples_check(sample_checker *check);

/* Moves past the next JSON key of this name, if there is one. */
bool seek_key(const char **cursor, const char *key);
/* The number after the next such key. */
uint64_t next_number(const char **cursor, const char *key);
