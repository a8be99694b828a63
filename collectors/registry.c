#include "collectors/collector.h"

extern const struct collector drm_apps_collector;
extern const struct collector gpu_collector;
extern const struct collector hwcnt_collector;
extern const struct collector drm_jobs_collector;
extern const struct collector health_collector;
extern const struct collector frames_collector;
extern const struct collector self_collector;

const struct collector *const collector_registry[] = {
    &gpu_collector, &hwcnt_collector, &drm_apps_collector, &drm_jobs_collector,
    &health_collector,
    &frames_collector,
    &self_collector, NULL,
};
