#include "collectors/collector.h"

extern const struct collector drm_apps_collector;
extern const struct collector gpu_collector;
extern const struct collector devfreq_collector;
extern const struct collector devfreq_devices_collector;
extern const struct collector hwcnt_collector;
extern const struct collector drm_jobs_collector;
extern const struct collector kbase_memory_collector;
extern const struct collector kbase_slots_collector;
extern const struct collector kbase_utilization_collector;
extern const struct collector utgard_counters_collector;
extern const struct collector utgard_memory_collector;
extern const struct collector utgard_jobs_collector;
extern const struct collector health_collector;
extern const struct collector frames_collector;
extern const struct collector pmu_collector;
extern const struct collector ddr_collector;
extern const struct collector system_identity_collector;
extern const struct collector cpu_clock_collector;
extern const struct collector cpu_busy_collector;
extern const struct collector temperature_collector;
extern const struct collector cooling_collector;
extern const struct collector voltage_collector;
extern const struct collector gpu_power_collector;
extern const struct collector rails_collector;
extern const struct collector self_collector;

const struct collector *const collector_registry[] = {
    &gpu_collector,
    &devfreq_collector,
    &devfreq_devices_collector,
    &hwcnt_collector,
    &drm_apps_collector,
    &drm_jobs_collector,
    &kbase_memory_collector,
    &kbase_slots_collector,
    &kbase_utilization_collector,
    &utgard_counters_collector,
    &utgard_memory_collector,
    &utgard_jobs_collector,
    &health_collector,
    &frames_collector,
    &pmu_collector,
    &ddr_collector,
    &system_identity_collector,
    &cpu_clock_collector,
    &cpu_busy_collector,
    &temperature_collector,
    &cooling_collector,
    &voltage_collector,
    &gpu_power_collector,
    &rails_collector,
    &self_collector,
    NULL,
};
