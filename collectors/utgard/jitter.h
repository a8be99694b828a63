/* Times that follow no frame rate, and that a replay works out again from the clock alone. */
#pragma once

#include <stdint.h>

/* Evenly spread from 0 to just under the range. The mixing is SplitMix64's. */
static inline int64_t jitter(int64_t seed, int64_t range_ns)
{
    uint64_t bits = (uint64_t)seed * UINT64_C(0x9e3779b97f4a7c15);

    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return (int64_t)((bits ^ bits >> 31) % (uint64_t)range_ns);
}
