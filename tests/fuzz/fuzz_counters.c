/* Counter dumps, and all that drivers say of the GPU and of their samples. */
#include "exporter/http/exposition.h"
#include "tests/fuzz/replaying.h"

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed)
{
    return mutate_answer(bytes, size, capacity, seed,
                         LABELS("ioctl ", "view ", "poll ", "/counter_"));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    replay_and_check(bytes, size, COLLECTOR_BIT(COLLECTOR_HWCNT));
    return 0;
}
