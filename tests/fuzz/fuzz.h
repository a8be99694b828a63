/* What the fuzz targets share. docs/development.md describes them. */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "tests/unit/support/invariants.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t capacity);

/* A copy with no room to spare, so that the sanitizer sees a step past its end. */
static inline void *copy_exactly(const void *bytes, size_t size)
{
    void *copy = malloc(size); /* NOLINT(clang-analyzer-optin.portability.UnixAPI) */

    REQUIRE(copy != NULL);
    return memcpy(copy, bytes, size);
}

/* The bytes up to the first NUL, and a NUL. */
static inline char *copy_as_text(const uint8_t *bytes, size_t size)
{
    char *text = strndup((const char *)bytes, size);

    REQUIRE(text != NULL);
    return text;
}

/* An empty folder in $TMPDIR, which tests/fuzz/run removes. */
const char *scratch_folder(void);
