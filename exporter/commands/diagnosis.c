#include "exporter/commands/diagnosis.h"

#include <math.h>
#include <string.h>

#include "collectors/report.h"
#include "common/text.h"
#include "common/units.h"

#define NO_PROBLEM PROBLEM_COUNT

struct topic {
    const char *key, *title;
    enum collector_id collector;
    enum metric proof; /* it works if this is there */
    int unit;          /* in which the proof is shown, or NOT_SHOWN */
    /* Where topics share a collector, its reasons that concern this one alone. */
    enum problem own[3];
};

#define NOT_SHOWN (-1)
#define NONE                                                                                       \
    {                                                                                              \
        NO_PROBLEM, NO_PROBLEM, NO_PROBLEM                                                         \
    }

static const struct topic topics[] = {
    {"gpu", "GPU", COLLECTOR_GPU, METRIC_GPU_INFO, NOT_SHOWN, NONE},
    {"busy", "Busy time", COLLECTOR_JOBS, METRIC_BUSY_SECONDS, NOT_SHOWN, NONE},
    {"counters", "GPU counters", COLLECTOR_HWCNT, METRIC_HWCNT_OBSERVED, NOT_SHOWN, NONE},
    {"applications", "Applications", COLLECTOR_APPS, METRIC_CLIENTS, NOT_SHOWN, NONE},
    {"clock", "Clock", COLLECTOR_DEVFREQ, METRIC_FREQUENCY, UNIT_HERTZ, NONE},
    {"temperature",
     "Temperature",
     COLLECTOR_SENSORS,
     METRIC_TEMPERATURE,
     UNIT_CELSIUS,
     {PROBLEM_NO_TEMPERATURE, NO_PROBLEM, NO_PROBLEM}},
    {"throttling",
     "Throttling",
     COLLECTOR_SENSORS,
     METRIC_THROTTLED,
     NOT_SHOWN,
     {PROBLEM_NO_COOLING, NO_PROBLEM, NO_PROBLEM}},
    {"voltage",
     "Voltage",
     COLLECTOR_SENSORS,
     METRIC_VOLTAGE,
     UNIT_VOLTS,
     {PROBLEM_NO_VOLTAGE, NO_PROBLEM, NO_PROBLEM}},
    {"power",
     "Power",
     COLLECTOR_SENSORS,
     METRIC_POWER,
     UNIT_WATTS,
     {PROBLEM_NO_POWER, PROBLEM_UNKNOWN_RAIL, PROBLEM_SENSOR_OFF}},
    {"resets", "Resets", COLLECTOR_HEALTH, METRIC_COLLECTOR_UP, NOT_SHOWN, NONE},
    {"frames", "Frames", COLLECTOR_FRAMES, METRIC_COLLECTOR_UP, NOT_SHOWN, NONE},
    {"cpu_counters", "CPU counters", COLLECTOR_PMU, METRIC_CPU_CYCLES, NOT_SHOWN, NONE},
    {"cpu_time", "CPU time", COLLECTOR_SYSTEM, METRIC_CPU_BUSY, NOT_SHOWN, NONE},
    {"ddr", "DDR bandwidth", COLLECTOR_DDR, METRIC_DDR_BYTES, NOT_SHOWN, NONE},
};

static const struct topic *owner_of(enum problem problem)
{
    for (const struct topic *topic = topics; topic < topics + COUNT_OF(topics); topic++)
        for (size_t i = 0; i < COUNT_OF(topic->own); i++)
            if (topic->own[i] == problem)
                return topic;
    return NULL;
}

bool problem_can_explain(enum problem problem, enum metric missing)
{
    const struct topic *owner = owner_of(problem);

    for (const struct topic *topic = topics; topic < topics + COUNT_OF(topics); topic++)
        if (owner && topic != owner && topic->proof == missing)
            return false;
    return true;
}

static void add_finding(struct diagnosis *diagnosis, const struct readings *readings,
                        enum collector_id collector, enum problem problem)
{
    const char *detail = reading_problem(readings, collector, problem);
    const char *driver = reading_label(readings, METRIC_GPU_INFO, NO_LABELS, "driver");

    if (detail && diagnosis->finding_count < MAX_FINDINGS)
        diagnosis->findings[diagnosis->finding_count++] = (struct finding){
            collector, problem, detail, cure_for(collector, problem, driver ? driver : "")};
}

static void add_findings(struct diagnosis *diagnosis, const struct readings *readings,
                         const struct topic *topic, bool works)
{
    bool shares_collector = topic->own[0] != NO_PROBLEM;

    for (enum problem problem = 0; problem < PROBLEM_COUNT; problem++)
        if (owner_of(problem) == topic)
            add_finding(diagnosis, readings, topic->collector, problem);
    /* A reason that could be any sensor's goes to those that are missing for no other. */
    if (shares_collector && (works || diagnosis->finding_count > 0))
        return;
    for (enum problem problem = 0; problem < PROBLEM_COUNT; problem++)
        if (!owner_of(problem) && problem != PROBLEM_NO_BUSY_SOURCE)
            add_finding(diagnosis, readings, topic->collector, problem);
}

static bool is_up(const struct readings *readings, enum collector_id collector)
{
    return reading(readings, METRIC_COLLECTOR_UP, LABELS(collector_table[collector].name)) == 1;
}

static bool has_problems(const struct readings *readings, enum collector_id collector)
{
    return reading(readings, METRIC_COLLECTOR_PROBLEM, LABELS(collector_table[collector].name)) > 0;
}

/* A GPU that sleeps is known to be idle, which says nothing about a GPU that works. */
static bool busy_time_works(struct diagnosis *diagnosis, const struct readings *readings)
{
    const char *source = reading_label(readings, METRIC_BUSY_SOURCE, NO_LABELS, "source");

    if (source && strcmp(source, "suspended") != 0)
        return text_format(diagnosis->evidence, sizeof(diagnosis->evidence), "from %s", source);
    if (reading(readings, METRIC_PROFILING_SWITCH, NO_LABELS) > 0 &&
        !has_problems(readings, COLLECTOR_APPS))
        return text_copy(diagnosis->evidence, sizeof(diagnosis->evidence),
                         "from fdinfo, once the service has set the profiling switch");
    return false;
}

static bool works(const struct topic *topic, struct diagnosis *diagnosis,
                  const struct readings *readings)
{
    double value = reading(readings, topic->proof, NO_LABELS);

    if (topic->proof == METRIC_BUSY_SECONDS)
        return busy_time_works(diagnosis, readings);
    if (topic->proof == METRIC_COLLECTOR_UP)
        return is_up(readings, topic->collector);
    if (topic->proof == METRIC_HWCNT_OBSERVED)
        return value > 0;
    if (topic->unit != NOT_SHOWN && !isnan(value))
        (void)text_copy(diagnosis->evidence, sizeof(diagnosis->evidence),
                        with_unit(value, (enum unit)topic->unit).text);
    return !isnan(value);
}

bool diagnose(size_t number, const struct readings *readings, const struct settings *settings,
              struct diagnosis *diagnosis)
{
    if (number >= COUNT_OF(topics))
        return false;
    const struct topic *topic = &topics[number];
    *diagnosis = (struct diagnosis){.key = topic->key, .title = topic->title};
    bool working = works(topic, diagnosis, readings);

    add_findings(diagnosis, readings, topic, working);
    if (working)
        diagnosis->verdict = diagnosis->finding_count ? VERDICT_PARTLY : VERDICT_WORKING;
    else if (topic->collector < FIRST_OPTIONAL_COLLECTOR ||
             settings->collector_on[topic->collector])
        diagnosis->verdict = VERDICT_MISSING;
    else
        diagnosis->verdict = VERDICT_OFF;
    if (diagnosis->verdict == VERDICT_OFF)
        (void)text_format(diagnosis->evidence, sizeof(diagnosis->evidence),
                          "--collector.%s turns it on", collector_table[topic->collector].name);
    return true;
}
