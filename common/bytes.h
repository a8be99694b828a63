/* Little-endian numbers at any alignment. */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t get_le(const uint8_t *bytes, unsigned size)
{
    uint64_t value = 0;

    memcpy(&value, bytes, size);
    return le64toh(value);
}

static inline void put_le(uint8_t *bytes, unsigned size, uint64_t value)
{
    value = htole64(value);
    memcpy(bytes, &value, size);
}
