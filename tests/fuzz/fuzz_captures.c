/* Captures, whole or broken, and through them every text that a collector reads. */
#include "exporter/http/exposition.h"
#include "tests/fuzz/replaying.h"

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed)
{
    if (seed % 8 == 0)
        return LLVMFuzzerMutate(bytes, size, capacity);
    return mutate_answer(bytes, size, capacity, seed, LABELS(""));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    replay_and_check(bytes, size, EVERY_COLLECTOR);
    return 0;
}
