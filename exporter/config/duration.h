/* Durations as Prometheus writes them, with fractions allowed: 500ms, 1.5s, 1m30s. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* NULL on success, or else what is wrong, in words for the user. */
const char *duration_parse(const char *text, int64_t *ns);
/* In the largest unit that gives a whole number. Returns `out`. */
const char *duration_format(char *out, size_t size, int64_t ns);
