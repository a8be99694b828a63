#include "tests/unit/support/fake_perf.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "collectors/pmu/perf_sysfs.h"
#include "common/text.h"

static void advance(struct fake_perf *perf)
{
    int64_t elapsed_ns = perf->rig->now_ns - perf->updated_ns;
    int64_t running_ns = llround((double)elapsed_ns * perf->running_share);

    for (size_t i = 0; i < COUNT_OF(perf->events); i++) {
        struct fake_event *event = &perf->events[i];

        if (!event->source || event->frozen)
            continue;
        event->enabled_ns += elapsed_ns;
        event->running_ns += running_ns;
        if (event->number < COUNT_OF(perf->rates))
            event->count +=
                perf->rates[event->number] * (10 + event->cpu) / 10 * to_seconds(running_ns);
    }
    perf->updated_ns = perf->rig->now_ns;
}

static struct fake_event *find_event(struct fake_perf *perf, const struct source *source)
{
    for (size_t i = 0; i < COUNT_OF(perf->events); i++)
        if (perf->events[i].source == source)
            return &perf->events[i];
    return NULL;
}

static int open_event(struct fake_perf *perf, const struct kernel_call *call)
{
    const struct perf_event_attr *attr = call->attr;
    const struct fake_pmu *pmu = perf->pmus;
    struct fake_event *event = find_event(perf, NULL);
    struct fake_event *leader = call->other ? find_event(perf, call->other) : event;

    assert_false(attr->pinned || attr->disabled || attr->exclude_idle || attr->exclude_kernel);
    assert_int_equal(attr->read_format, PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED |
                                            PERF_FORMAT_TOTAL_TIME_RUNNING);
    perf->opens++;
    perf->grouped_opens += call->other != NULL;
    if (perf->on_open)
        perf->on_open(perf);
    if (perf->open_error)
        return perf->open_error;
    if (!(perf->online & CPU_BIT(call->number)))
        return -ENODEV;
    while (pmu->name && pmu->type != attr->type)
        pmu++;
    if (!pmu->name || !(pmu->cpus & CPU_BIT(call->number)))
        return -ENOENT;
    bool cycles = attr->config == pmu->cycles_config;
    if (call->other && !cycles && leader->counters_used == pmu->counters)
        return -EINVAL;
    *event = (struct fake_event){call->source, leader, pmu, (int)call->number,
                                 .number = cycles ? FAKE_CYCLES : attr->config};
    leader->counters_used += !cycles;
    return 0;
}

static ssize_t read_group(struct fake_perf *perf, struct kernel_call *call)
{
    const struct fake_event *leader = find_event(perf, call->source);
    uint64_t words[32] = {0, (uint64_t)leader->enabled_ns, (uint64_t)leader->running_ns};

    perf->reads++;
    /* Slots are taken from the lowest up, so they are in the order of opening. */
    for (size_t i = 0; i < COUNT_OF(perf->events); i++)
        if (perf->events[i].source && perf->events[i].leader == leader)
            words[3 + words[0]++] = (uint64_t)llround(perf->events[i].count);
    return rig_answer(call, words, (3 + words[0]) * sizeof(*words));
}

static ssize_t answer(struct rig *rig, struct kernel_call *call)
{
    struct fake_perf *perf = rig->context;

    advance(perf);
    if (call->operation == KERNEL_RELEASE)
        return rig_answer(call, perf->release, strlen(perf->release));
    if (!call->source || call->source->kind != SOURCE_PERF)
        return RIG_NOT_HANDLED;
    if (call->operation == KERNEL_OPEN_PERF)
        return open_event(perf, call);
    if (call->operation == KERNEL_READ_BYTES)
        return read_group(perf, call);
    assert_int_equal(call->operation, KERNEL_CLOSE);
    find_event(perf, call->source)->source = NULL;
    return 0;
}

static void write_online(struct fake_perf *perf)
{
    char list[64] = "";

    FOR_EACH_CPU (cpu, perf->online)
        text_format(list + strlen(list), sizeof(list) - strlen(list), "%s%d", *list ? "," : "",
                    cpu);
    rig_write(perf->rig, CPU_DIRECTORY "/online", "%s\n", list);
}

struct fake_perf *fake_perf_new(const unsigned *parts, int cpu_count)
{
    struct fake_perf *perf = calloc(1, sizeof(*perf));
    char cpuinfo[2048] = "";

    assert_non_null(perf);
    *perf = (struct fake_perf){.rig = rig_new(),
                               .release = "6.12.0",
                               .online = CPU_BIT(cpu_count) - 1,
                               .running_share = 1};
    perf->rates[FAKE_CYCLES] = 1e9;
    perf->rates[FAKE_INSTRUCTIONS] = 5e8;
    perf->rates[FAKE_L1D_MISSES] = 3e6;
    perf->rates[FAKE_L2_MISSES] = 2e5;
    perf->rates[FAKE_BRANCH_MISSES] = 1e6;
    perf->rig->hook = answer;
    perf->rig->context = perf;
    for (int cpu = 0; cpu < cpu_count; cpu++)
        text_format(cpuinfo + strlen(cpuinfo), sizeof(cpuinfo) - strlen(cpuinfo),
                    parts[cpu] ? "processor\t: %d\nCPU implementer\t: 0x41\nCPU part\t: 0x%x\n\n"
                               : "processor\t: %d\nmodel name\t: Some x86 %u\n\n",
                    cpu, parts[cpu]);
    rig_write(perf->rig, "/proc/cpuinfo", "%s", cpuinfo);
    rig_write(perf->rig, CPU_DIRECTORY "/possible", "0-%d\n", cpu_count - 1);
    fake_perf_write(perf, "software", "type", "1");
    write_online(perf);
    return perf;
}

void fake_perf_free(struct fake_perf *perf)
{
    rig_free(perf->rig);
    free(perf);
}

void fake_perf_write(struct fake_perf *perf, const char *pmu, const char *file, const char *text)
{
    char path[KERNEL_PATH_SIZE];

    text_format(path, sizeof(path), PMU_DIRECTORY "/%s/%s", pmu, file);
    rig_write(perf->rig, path, "%s\n", text);
}

void fake_perf_add_pmu(struct fake_perf *perf, struct fake_pmu pmu, const char *cpus)
{
    char type[16];

    assert_true(perf->pmu_count + 1 < COUNT_OF(perf->pmus));
    perf->pmus[perf->pmu_count++] = pmu;
    text_format(type, sizeof(type), "%u", pmu.type);
    fake_perf_write(perf, pmu.name, "type", type);
    if (cpus)
        fake_perf_write(perf, pmu.name, "cpus", cpus);
}

void fake_perf_add_arm_pmu(struct fake_perf *perf, const char *name, const char *cpus,
                           unsigned counters)
{
    struct cpu_list list;

    assert_int_equal(cpus_parse(cpus, &list), 0);
    fake_perf_add_pmu(perf,
                      (struct fake_pmu){name, 8 + perf->pmu_count, list.set, counters,
                                        text_after(name, "armv7") ? 0xff : 0x11},
                      cpus);
    fake_perf_write(perf, name, "format/event", "config:0-15");
    fake_perf_write(perf, name, "events/cpu_cycles", "event=0x0011");
    fake_perf_write(perf, name, "events/inst_retired", "event=0x0008");
    fake_perf_write(perf, name, "events/l1d_cache_refill", "event=0x0003");
    fake_perf_write(perf, name, "events/l2d_cache_refill", "event=0x0017");
    fake_perf_write(perf, name, "events/br_mis_pred", "event=0x0010");
}

void fake_perf_set_online(struct fake_perf *perf, int cpu, bool online)
{
    advance(perf);
    perf->online = online ? perf->online | CPU_BIT(cpu) : perf->online & ~CPU_BIT(cpu);
    write_online(perf);
    for (size_t i = 0; i < COUNT_OF(perf->events) && !online; i++) {
        if (perf->events[i].cpu == cpu) {
            perf->events[i].frozen = true;
            perf->events[i].leader = &perf->events[i];
        }
    }
}

void fake_perf_jump(struct fake_perf *perf, int cpu, uint64_t number, double amount)
{
    for (size_t i = 0; i < COUNT_OF(perf->events); i++)
        if (perf->events[i].cpu == cpu && perf->events[i].number == number)
            perf->events[i].count += amount;
}
