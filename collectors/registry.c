#include "collectors/collector.h"

extern const struct collector drm_apps_collector;
extern const struct collector gpu_collector;
extern const struct collector hwcnt_collector;
extern const struct collector self_collector;

const struct collector *const collector_registry[] = {
    &gpu_collector, &hwcnt_collector, &drm_apps_collector, &self_collector, NULL,
};
