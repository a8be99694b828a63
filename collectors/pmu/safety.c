#include "collectors/pmu/safety.h"

#include <string.h>

#include "common/text.h"

/*
 * Before 4.6 the counters are not saved when a core powers down. Before 3.14, opening an event on
 * a CPU that was unplugged while it had a group can oops. Neither can be probed for.
 */
static bool is_recent(const char *release)
{
    uint64_t major, minor;

    if (!text_take_u64(&release, &major) || *release++ != '.' || !text_take_u64(&release, &minor))
        return false;
    return major > 4 || (major == 4 && minor >= 6);
}

const char *safety_find_danger(const char *release, const struct core_pmus *pmus,
                               const struct cores *cores)
{
    if (!is_recent(release))
        return "the kernel is older than 4.6";
    /* Then it would use counters that the little cores do not have. */
    for (unsigned i = 0; i < pmus->count; i++)
        if (pmus->pmus[i].family == FAMILY_ARMV7 && cores_are_mixed(cores, pmus->pmus[i].cpus))
            return "the kernel has one ARMv7 PMU for two kinds of core";
    return NULL;
}

void safety_keep_matching_cpus(struct core_pmus *pmus, const struct cores *cores)
{
    for (struct core_pmu *pmu = pmus->pmus; pmu < pmus->pmus + pmus->count; pmu++) {
        const char *core = strcasestr(pmu->name, "cortex");

        FOR_EACH_CPU (cpu, pmu->cpus)
            if (core && !pmu_names_match(core, cores->names[cpu]))
                pmu->cpus &= ~CPU_BIT(cpu);
    }
}
