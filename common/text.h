/* Small operations on NUL-terminated text, shared by the parsers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/base.h"

/* Both always terminate the result, and return false if it had to be cut. */
bool text_copy(char *out, size_t size, const char *text);
bool text_format(char *out, size_t size, const char *format, ...) PRINTF_LIKE(3);

/* What follows the prefix, or NULL if the text does not start with it. */
const char *text_after(const char *text, const char *prefix);
/* The start of the next line, or NULL after the last. */
const char *text_next_line(const char *line);
/* What follows the last slash. */
const char *text_basename(const char *path);
/* Cuts white space off both ends, in place. */
char *text_trim(char *text);

/* Skip blanks, read a decimal number and move the cursor past it. False for none or overflow. */
bool text_take_u64(const char **cursor, uint64_t *value);
bool text_take_i64(const char **cursor, int64_t *value);

bool text_is_utf8(const char *text);
/* Copies outside text as valid UTF-8, with U+FFFD for each bad byte. Returns the length. */
size_t text_repair(char *out, size_t size, const char *text);
/* The same, and control characters become '?', so that it cannot steer a terminal. */
size_t text_make_printable(char *out, size_t size, const char *text);

/* The number of edits between two words, ignoring case, for "did you mean". */
unsigned text_distance(const char *a, const char *b);
