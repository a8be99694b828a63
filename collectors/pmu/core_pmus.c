#include "collectors/pmu/core_pmus.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "collectors/pmu/arm_events.h"
#include "common/text.h"

#define LISTING_SIZE ((size_t)16384)
/* This selects ARMv7's own cycle counter, where 0x11 would use up a general one. */
#define ARMV7_CYCLE_COUNTER 0xff

struct listing {
    ssize_t length; /* negative if there is no such directory */
    char names[LISTING_SIZE];
};

/* False for any PMU that is not a CPU's. Old arm64 kernels call theirs "cpu", as x86 does. */
static bool find_family(const char *name, bool arm, enum pmu_family *family)
{
    if (strncasecmp(name, "armv7", 5) == 0)
        *family = FAMILY_ARMV7;
    else if (strncasecmp(name, "armv8", 5) == 0 || strncasecmp(name, "armv9", 5) == 0)
        *family = FAMILY_ARMV8;
    else if (strcmp(name, "cpu") == 0 || text_after(name, "cpu_"))
        *family = arm ? FAMILY_ARMV8 : FAMILY_OTHER;
    else
        return false;
    return true;
}

static const char *find_listed(const struct listing *listed, const struct cpu_event *event)
{
    const struct standard_event *standard = event->standard;

    FOR_EACH_NAME (name, listed->names, listed->length)
        if (pmu_names_match(name, standard ? standard->arm_name : event->name) ||
            (standard && standard->generic_name && pmu_names_match(name, standard->generic_name)))
            return name;
    return NULL;
}

/* -ENOENT if this PMU lacks the event. */
static int find_code(struct kernel *kernel, const struct core_pmu *pmu,
                     const struct listing *listed, const struct cpu_event *event,
                     struct event_code *code)
{
    bool cycles = event->standard && event->standard->metric == METRIC_CPU_CYCLES;

    if (event->raw) {
        /* The kernel would drop the upper bits, and count some other event. */
        uint64_t largest = pmu->family == FAMILY_ARMV7   ? 0xff
                           : pmu->family == FAMILY_ARMV8 ? 0xffff
                                                         : UINT64_MAX;

        code->config[0] = event->number;
        return event->number <= largest ? 0 : -ENOENT;
    }
    if (pmu->family != FAMILY_OTHER && (cycles || listed->length < 0)) {
        int number = arm_event_number(event->standard ? event->standard->arm_name : event->name);

        code->config[0] =
            cycles && pmu->family == FAMILY_ARMV7 ? ARMV7_CYCLE_COUNTER : (uint64_t)number;
        return LESSER(number, 0);
    }
    const char *name = find_listed(listed, event);
    int result = name ? perf_sysfs_event(kernel, pmu->name, name, code) : -ENOENT;
    /* Such as one that wants a parameter. */
    return result == -EBADMSG ? -ENOENT : result;
}

static int read_cpus(struct kernel *kernel, struct core_pmu *pmu)
{
    char directory[KERNEL_PATH_SIZE];
    struct cpu_list cpus = {0, false};

    text_format(directory, sizeof(directory), PMU_DIRECTORY "/%s", pmu->name);
    int result = cpus_read(kernel, &cpus, directory, "cpus");
    if (result == -ENOENT)
        result = cpus_possible(kernel, &cpus);
    pmu->cpus = cpus.set;
    return result;
}

static int describe(struct kernel *kernel, const struct event_list *events, struct listing *listed,
                    struct core_pmu *pmu)
{
    uint32_t type;
    int result = perf_sysfs_type(kernel, pmu->name, &type);

    if (result == 0)
        result = read_cpus(kernel, pmu);
    if (result < 0)
        return result;
    listed->length =
        kernel_list(kernel, listed->names, LISTING_SIZE, PMU_DIRECTORY "/%s/events", pmu->name);
    if (listed->length < 0 && listed->length != -ENOENT)
        return (int)listed->length;
    for (unsigned i = 0; i < events->count; i++) {
        pmu->codes[i].type = type;
        result = find_code(kernel, pmu, listed, &events->events[i], &pmu->codes[i]);
        if (result == 0)
            pmu->offered |= EVENT_BIT(i);
        else if (result != -ENOENT)
            return result;
    }
    return 0;
}

int core_pmus_find(struct kernel *kernel, const struct event_list *events, bool arm,
                   struct core_pmus *found)
{
    struct {
        struct listing devices, events;
    } *scratch = malloc(sizeof(*scratch));

    if (!scratch)
        return -ENOMEM;
    ssize_t length = kernel_list(kernel, scratch->devices.names, LISTING_SIZE, PMU_DIRECTORY);
    int result = length < 0 && length != -ENOENT ? (int)length : 0;
    found->count = 0;
    FOR_EACH_NAME (name, scratch->devices.names, length) {
        struct core_pmu pmu = {0};

        if (!find_family(name, arm, &pmu.family) || !text_copy(pmu.name, sizeof(pmu.name), name))
            continue;
        result = describe(kernel, events, &scratch->events, &pmu);
        if (result < 0)
            break;
        if (pmu.offered & EVENT_BIT(CYCLES_EVENT) && found->count < MAX_CORE_PMUS)
            found->pmus[found->count++] = pmu;
    }
    free(scratch);
    return result;
}
