/* For each thing that a user may want: whether it works, and what stands in its way. */
#pragma once

#include "exporter/commands/cures.h"
#include "exporter/commands/readings.h"
#include "exporter/config/settings.h"

#define MAX_FINDINGS 12

struct finding {
    enum collector_id collector;
    enum problem problem;
    const char *detail;
    const struct cure *cure;
};

enum verdict {
    VERDICT_WORKING,
    VERDICT_PARTLY,
    VERDICT_MISSING,
    VERDICT_OFF
};

struct diagnosis {
    const char *key, *title;
    enum verdict verdict;
    char evidence[96];
    size_t finding_count;
    struct finding findings[MAX_FINDINGS];
};

/* False when there is no topic of that number. */
bool diagnose(size_t topic, const struct readings *readings, const struct settings *settings,
              struct diagnosis *diagnosis);
/* False if the problem is known to concern another of its collector's metrics. */
bool problem_can_explain(enum problem problem, enum metric missing);
