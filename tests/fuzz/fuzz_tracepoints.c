/* Tracepoint formats and records, through the collectors that use them. */
#include "exporter/http/exposition.h"
#include "tests/fuzz/replaying.h"

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed)
{
    return mutate_answer(bytes, size, capacity, seed,
                         LABELS("ring ", "/format", "bytes ", "/online"));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    replay_and_check(bytes, size,
                     COLLECTOR_BIT(COLLECTOR_JOBS) | COLLECTOR_BIT(COLLECTOR_FRAMES) |
                         COLLECTOR_BIT(COLLECTOR_APPS) | COLLECTOR_BIT(COLLECTOR_HWCNT));
    return 0;
}
