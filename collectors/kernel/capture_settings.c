#include "collectors/kernel/capture_settings.h"

#include <string.h>

#include "common/text.h"

static bool is_collector(const struct option_info *option)
{
    return option >= &option_table[FIRST_COLLECTOR_OPTION];
}

bool capture_carries(const struct option_info *option)
{
    static const enum option_id carried[] = {
        OPTION_FOR_sampling_interval, OPTION_FOR_gpu_drivers,         OPTION_FOR_pmu_events,
        OPTION_FOR_pmu_force,         OPTION_FOR_system_release_file, OPTION_FOR_devfreq_residency,
        OPTION_FOR_sensors_gpu_rail,
    };

    for (size_t i = 0; i < COUNT_OF(carried); i++)
        if (option == &option_table[carried[i]])
            return true;
    return is_collector(option) && !option->fixed;
}

static bool dictate(const char *setting, struct settings *settings)
{
    char flag[OPTION_NAME_SIZE], fault[1];
    const char *equals = strchr(setting, '=');

    if (!equals)
        return false;
    text_format(flag, sizeof(flag), "%.*s", (int)(equals - setting), setting);
    const struct option_info *option = option_find(flag);
    /* A file from a stranger must not choose where we listen or write. */
    if (!option || !capture_carries(option))
        return true;
    /* A collector that the user has switched off stays off. */
    if (is_collector(option) && strcmp(equals + 1, "yes") == 0)
        return true;
    return option_set(option, settings, equals + 1, fault, sizeof(fault)) == 0;
}

bool capture_dictate(const struct capture *capture, struct settings *settings)
{
    struct settings dictated = *settings;

    for (uint32_t i = 0; i < capture->setting_count; i++)
        if (!dictate(capture->settings[i], &dictated))
            return false;
    dictated.hwcnt_hold = HOLD_ALWAYS;
    dictated.sampling_window = GREATER(dictated.sampling_window, dictated.sampling_interval);
    dictated.sampling_peak_window =
        GREATER(dictated.sampling_peak_window, dictated.sampling_interval);
    *settings = dictated;
    return true;
}
