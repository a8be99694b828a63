/* Where counting CPU events has crashed boards or given nonsense, and what is safe there. */
#pragma once

#include "collectors/pmu/core_pmus.h"

/* Why it is not safe, as a sentence, or NULL. The release is uname's. */
const char *safety_find_danger(const char *release, const struct core_pmus *pmus,
                               const struct cores *cores);

/* Leaves a PMU that is named for one kind of core only the CPUs that are of that kind. */
void safety_keep_matching_cpus(struct core_pmus *pmus, const struct cores *cores);
