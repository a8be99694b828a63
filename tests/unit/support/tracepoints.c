#include "tests/unit/support/tracepoints.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"

/* The kernel does not clear the gaps between fields. */
#define STALE_BYTE 0xee

struct simulated_event {
    struct simulated_event *next;
    char name[64];
    uint16_t id;
    unsigned size, field_count;
    struct simulated_field {
        char name[32];
        unsigned offset, size;
        bool is_text;
    } fields[16];
};

/* One perf event. */
struct simulated_listener {
    struct simulated_listener *next, *output;
    struct source *source;
    struct perf_event_attr attr;
    int cpu;
    char filter[256];
    int64_t opened_ns, stopped_ns, read_ns;
    uint8_t *ring;
    size_t ring_size, head, tail;
    uint64_t lost;
};

static ssize_t hook(struct rig *rig, struct kernel_call *call)
{
    return tracepoints_call(rig->context, call);
}

struct tracepoints *tracepoints_new(struct rig *rig)
{
    struct tracepoints *tracepoints = calloc(1, sizeof(*tracepoints));

    *tracepoints = (struct tracepoints){.rig = rig, .root = "/sys/kernel/tracing", .long_size = 8};
    rig->hook = hook;
    rig->context = tracepoints;
    tracepoints_set_online(tracepoints, 0, true);
    return tracepoints;
}

void tracepoints_free(struct tracepoints *tracepoints)
{
    while (tracepoints->events) {
        struct simulated_event *event = tracepoints->events;

        tracepoints->events = event->next;
        free(event);
    }
    free(tracepoints);
}

void tracepoints_set_online(struct tracepoints *tracepoints, int cpu, bool online)
{
    char list[32] = "0";

    tracepoints->offline[cpu] = !online;
    for (int other = 1; other < SIMULATED_CPUS; other++)
        if (!tracepoints->offline[other])
            text_format(list + strlen(list), 4, ",%d", other);
    rig_write(tracepoints->rig, "/sys/devices/system/cpu/online", "%s\n", list);
    rig_write(tracepoints->rig, "/sys/kernel/uevent_seqnum", "%u\n", ++tracepoints->uevents);
    for (struct simulated_listener *at = tracepoints->listeners; at; at = at->next)
        if (!online && at->cpu == cpu && !at->stopped_ns)
            at->stopped_ns = tracepoints->rig->now_ns;
}

static unsigned size_of(const struct tracepoints *tracepoints, const char *declaration)
{
    if (strchr(declaration, '*') || strstr(declaration, "long "))
        return tracepoints->long_size;
    if (text_after(declaration, "u8 "))
        return 1;
    return text_after(declaration, "u64 ") ? 8 : 4;
}

void tracepoints_define(struct tracepoints *tracepoints, const char *name, const char *fields)
{
    struct simulated_event *event = calloc(1, sizeof(*event));
    char path[KERNEL_PATH_SIZE], list[512], lines[2048] = "", *rest = list;

    *event = (struct simulated_event){.next = tracepoints->events, .size = 8};
    event->id = event->next ? event->next->id + 1 : 1000;
    text_copy(event->name, sizeof(event->name), name);
    text_copy(list, sizeof(list), fields);
    while (rest) {
        const char *declaration = text_trim(strsep(&rest, ";"));
        struct simulated_field *field = &event->fields[event->field_count++];

        text_copy(field->name, sizeof(field->name), strrchr(declaration, ' ') + 1);
        field->is_text = text_after(declaration, "__data_loc") != NULL;
        field->size = size_of(tracepoints, declaration);
        field->offset = (event->size + field->size - 1) / field->size * field->size;
        event->size = field->offset + field->size;
        text_format(lines + strlen(lines), sizeof(lines) - strlen(lines),
                    "\tfield:%s;\toffset:%u;\tsize:%u;\tsigned:0;\n", declaration, field->offset,
                    field->size);
    }
    tracepoints->events = event;
    text_format(path, sizeof(path), "%s/events/%s/format", tracepoints->root, name);
    rig_write(tracepoints->rig, path,
              "name: %s\nID: %u\nformat:\n"
              "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
              "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n%s\nprint fmt: \"\"\n",
              text_basename(name), event->id, lines);
}

/* Gives "" for a field that is not among the values. */
static const char *value_of(const char *values, const char *name, char value[64])
{
    char key[40];

    text_format(key, sizeof(key), " %s=", name);
    const char *found = strstr(values, key);
    found = found ? found + strlen(key) : "";
    text_format(value, 64, "%.*s", (int)strcspn(found, " "), found);
    return value;
}

static bool passes(const char *filter, const char *values)
{
    if (!*filter || strpbrk(filter, "&!<>~("))
        return true;
    for (; filter; filter = strstr(filter + 1, "||")) {
        char name[32], wanted[64], value[64];

        assert_int_equal(sscanf(filter + strspn(filter, "| "), "%31s == %63s", name, wanted), 2);
        value_of(values, name, value);
        if (*wanted == '"' ? strlen(wanted) == strlen(value) + 2 && text_after(wanted + 1, value)
                           : strtoull(wanted, NULL, 0) == strtoull(value, NULL, 0))
            return true;
    }
    return false;
}

/* The size includes the padding that perf adds. */
static uint32_t build_data(const struct simulated_event *event, int pid, const char *values,
                           uint8_t data[512])
{
    uint32_t size = event->size;

    memset(data, STALE_BYTE, 512);
    memcpy(data, &event->id, sizeof(event->id));
    memcpy(data + 4, &pid, sizeof(pid));
    for (unsigned i = 0; i < event->field_count; i++) {
        const struct simulated_field *field = &event->fields[i];
        char value[64];
        uint64_t number = strtoull(value_of(values, field->name, value), NULL, 0);

        if (field->is_text) {
            number = size | (strlen(value) + 1) << 16;
            memcpy(data + size, value, strlen(value) + 1);
            size += (uint32_t)strlen(value) + 1;
        }
        memcpy(data + field->offset, &number, field->size);
    }
    return (size + 4 + 7) / 8 * 8 - 4;
}

static void put(struct simulated_listener *owner, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        owner->ring[owner->head++ % owner->ring_size] = ((const uint8_t *)bytes)[i];
}

static void write_sample(const struct tracepoints *tracepoints,
                         const struct simulated_listener *listener, int pid, const uint8_t *data,
                         uint32_t data_size)
{
    struct simulated_listener *owner = listener->output;
    int64_t now_ns = tracepoints->rig->now_ns;
    int64_t time_ns = now_ns + (listener->attr.use_clockid ? 0 : tracepoints->own_clock_ahead_ns);
    int64_t reading[2] = {0, now_ns - listener->opened_ns};
    size_t reading_size = listener->attr.sample_type & PERF_SAMPLE_READ ? sizeof(reading) : 0;
    struct perf_event_header header = {PERF_RECORD_SAMPLE, 0,
                                       (uint16_t)(28 + reading_size + data_size)};
    struct perf_event_header lost = {PERF_RECORD_LOST, 0, 24};

    if (owner->head - owner->tail + header.size + (owner->lost ? lost.size : 0) >=
        owner->ring_size) {
        owner->lost++;
        return;
    }
    if (owner->lost) {
        put(owner, &lost, sizeof(lost));
        put(owner, (uint64_t[]){0, owner->lost}, 16);
        owner->lost = 0;
    }
    put(owner, &header, sizeof(header));
    put(owner, (int[]){pid, pid}, 8);
    put(owner, &time_ns, sizeof(time_ns));
    put(owner, reading, reading_size);
    put(owner, &data_size, sizeof(data_size));
    put(owner, data, data_size);
}

void tracepoints_fire(struct tracepoints *tracepoints, int cpu, int pid, const char *name,
                      const char *values, ...)
{
    const struct simulated_event *event = tracepoints->events;
    char text[256] = " ";
    uint8_t data[512];
    va_list arguments;

    va_start(arguments, values);
    (void)vsnprintf(text + 1, sizeof(text) - 1, values, arguments);
    va_end(arguments);
    while (event && strcmp(event->name, name) != 0)
        event = event->next;
    if (!event) {
        fail_msg("%s is not defined", name);
        return;
    }
    uint32_t size = build_data(event, pid, text, data);
    for (const struct simulated_listener *at = tracepoints->listeners; at; at = at->next)
        if (at->cpu == cpu && at->attr.config == event->id && at->output && !at->stopped_ns &&
            passes(at->filter, text))
            write_sample(tracepoints, at, pid, data, size);
}

static int open_listener(struct tracepoints *tracepoints, const struct kernel_call *call)
{
    if (tracepoints->open_error)
        return tracepoints->open_error;
    if (call->attr->use_clockid && tracepoints->lacks_use_clockid)
        return -EINVAL;
    if (call->number >= SIMULATED_CPUS || tracepoints->offline[call->number])
        return -ENODEV;
    struct simulated_listener *listener = calloc(1, sizeof(*listener));
    *listener = (struct simulated_listener){.next = tracepoints->listeners,
                                            .source = call->source,
                                            .attr = *call->attr,
                                            .cpu = (int)call->number,
                                            .opened_ns = tracepoints->rig->now_ns};
    tracepoints->listeners = listener;
    return 0;
}

static struct simulated_listener **link_to(struct tracepoints *tracepoints,
                                           const struct source *source)
{
    struct simulated_listener **link = &tracepoints->listeners;

    while (*link && (*link)->source != source)
        link = &(*link)->next;
    return link;
}

static ssize_t read_ring(struct simulated_listener *owner, struct kernel_call *call)
{
    size_t used = 0;

    while (owner->tail < owner->head) {
        struct perf_event_header header;

        memcpy(&header, owner->ring + owner->tail % owner->ring_size, sizeof(header));
        if (used + header.size > call->capacity)
            break;
        for (size_t i = 0; i < header.size; i++)
            ((uint8_t *)call->answer)[used++] = owner->ring[owner->tail++ % owner->ring_size];
    }
    return (ssize_t)used;
}

/* The rig's clock stands still in a sample, but a running event is older at each read. */
static ssize_t read_counter(struct tracepoints *tracepoints, struct simulated_listener *listener,
                            struct kernel_call *call)
{
    tracepoints->counter_reads++;
    listener->read_ns = listener->stopped_ns
                            ? listener->stopped_ns
                            : GREATER(tracepoints->rig->now_ns, listener->read_ns + 1);
    return rig_answer(call, (int64_t[]){0, listener->read_ns - listener->opened_ns}, 16);
}

ssize_t tracepoints_call(struct tracepoints *tracepoints, struct kernel_call *call)
{
    struct simulated_listener **link = link_to(tracepoints, call->source), *listener = *link;

    if (call->operation == KERNEL_OPEN_PERF && call->attr->type == PERF_TYPE_TRACEPOINT)
        return open_listener(tracepoints, call);
    if (!listener)
        return RIG_NOT_HANDLED;
    switch (call->operation) {
    case KERNEL_MAP:
        if (tracepoints->largest_ring && (size_t)call->number > tracepoints->largest_ring)
            return -EPERM;
        listener->ring_size = (size_t)call->number;
        listener->ring = malloc(listener->ring_size);
        listener->output = listener;
        return 0;
    case KERNEL_SHARE_RING:
        listener->output = *link_to(tracepoints, call->other);
        return 0;
    case KERNEL_SET_FILTER:
        return text_copy(listener->filter, sizeof(listener->filter), call->text) ? 0 : -EINVAL;
    case KERNEL_READ_RING:
        return read_ring(listener, call);
    case KERNEL_READ_BYTES:
        return read_counter(tracepoints, listener, call);
    case KERNEL_CLOSE:
        *link = listener->next;
        free(listener->ring);
        free(listener);
        return 0;
    default:
        return -ENOTTY;
    }
}
