/* For targets whose input is a capture: the kernel's every answer, in one file. */
#pragma once

#include "collectors/collector.h"
#include "tests/fuzz/fuzz.h"

/*
 * Replays it through the real scheduler, past the point where it loops, and checks each snapshot.
 * Only the collectors in the set are on, besides those that always are.
 */
void replay_and_check(const uint8_t *bytes, size_t size, uint32_t collectors);

/*
 * Changes the bytes, the errno or the time of one answer, to a question that holds one of the
 * words, and leaves the capture whole. The list ends with NULL.
 */
size_t mutate_answer(uint8_t *bytes, size_t size, size_t capacity, unsigned seed,
                     const char *const *words);
