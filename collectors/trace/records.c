#include "collectors/trace/records.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>
#include <time.h>

/* A sample begins so. Then come a perf_reading if asked for, a 32-bit size, and the data. */
struct sample_start {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t time;
};

/* No tracepoint writes more through perf on the kernels that have the smallest limit. */
#define MAX_DATA_SIZE 2048

void records_describe(const struct record_layout *layout, const struct trace_event *event,
                      struct perf_event_attr *attr)
{
    memset(attr, 0, sizeof(*attr));
    attr->size = sizeof(*attr);
    attr->type = PERF_TYPE_TRACEPOINT;
    attr->config = event->format.id;
    attr->sample_period = 1;
    attr->sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_RAW;
    attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
    if (layout->own_clock) {
        attr->sample_type |= PERF_SAMPLE_READ;
    } else {
        attr->use_clockid = 1;
        attr->clockid = CLOCK_MONOTONIC;
    }
}

/* The data begins with the id of its format. */
static const struct trace_event *event_of(const struct record_layout *layout,
                                          struct trace_data data)
{
    uint16_t id;

    if (data.size < sizeof(id))
        return NULL;
    memcpy(&id, data.bytes, sizeof(id));
    for (unsigned i = 0; i < layout->event_count; i++)
        if (layout->events[i].format.id == id)
            return &layout->events[i];
    return NULL;
}

static int parse_sample(const struct record_layout *layout, const uint8_t *bytes,
                        struct ring_record *record)
{
    struct trace_record *sample = &record->sample;
    struct sample_start start;
    struct perf_reading reading = {0, 0};
    uint32_t data_size;
    size_t data_at = sizeof(start) + (layout->own_clock ? sizeof(reading) : 0) + sizeof(data_size);

    if (record->size < data_at)
        return -EBADMSG;
    memcpy(&start, bytes, sizeof(start));
    if (layout->own_clock)
        memcpy(&reading, bytes + sizeof(start), sizeof(reading));
    memcpy(&data_size, bytes + data_at - sizeof(data_size), sizeof(data_size));
    /* The limits keep sums of times from overflowing. */
    if (data_size > record->size - data_at || data_size > MAX_DATA_SIZE ||
        start.time > INT64_MAX / 8 || reading.enabled_ns > INT64_MAX / 8)
        return -EBADMSG;

    sample->data = (struct trace_data){bytes + data_at, data_size};
    sample->event = event_of(layout, sample->data);
    if (!sample->event)
        return -EBADMSG;
    sample->time_ns = (int64_t)start.time;
    sample->pid = sample->event->wants_task ? (int)start.pid : 0;
    sample->tid = sample->event->wants_task ? (int)start.tid : 0;
    record->enabled_ns = reading.enabled_ns;
    record->kind = RECORD_SAMPLE;
    return 0;
}

int records_parse(const struct record_layout *layout, const uint8_t *bytes, size_t size,
                  struct ring_record *record)
{
    struct perf_event_header header;

    if (size < sizeof(header))
        return -EBADMSG;
    memcpy(&header, bytes, sizeof(header));
    if (header.size < sizeof(header) || header.size > size)
        return -EBADMSG;
    record->size = header.size;
    if (header.type == PERF_RECORD_SAMPLE)
        return parse_sample(layout, bytes, record);
    record->kind = header.type == PERF_RECORD_LOST ? RECORD_LOST : RECORD_OTHER;
    return 0;
}

static void put_token(const struct scrubbing *scrubbing, struct trace_data data,
                      const struct trace_field *field, uint8_t *clean)
{
    uint64_t pointer = trace_number(data, field);
    uint64_t token = pointer ? scrubbing->token(scrubbing->tokens, pointer) : 0;
    uint32_t narrow = (uint32_t)token;

    if (field->size == sizeof(token))
        memcpy(clean + field->offset, &token, sizeof(token));
    else if (field->size == sizeof(narrow))
        memcpy(clean + field->offset, &narrow, sizeof(narrow));
}

static void keep_field(const struct scrubbing *scrubbing, struct trace_data data,
                       const struct trace_field *field, uint8_t *clean)
{
    const char *text = trace_string(data, field);

    if ((size_t)field->offset + field->size > data.size || strcmp(field->name, "common_pid") == 0 ||
        strcmp(field->name, "comm") == 0)
        return;
    if (field->kind == FIELD_IS_POINTER)
        put_token(scrubbing, data, field, clean);
    else if (field->kind != FIELD_IS_ARRAY)
        memcpy(clean + field->offset, data.bytes + field->offset, field->size);
    if (*text)
        memcpy(clean + ((const uint8_t *)text - data.bytes), text, strlen(text) + 1);
}

/* The data is built anew from its fields, since the gaps hold what other events left there. */
static void scrub_sample(const struct scrubbing *scrubbing, const struct trace_record *sample,
                         uint8_t *bytes)
{
    const struct trace_format *format = &sample->event->format;
    uint8_t clean[MAX_DATA_SIZE];

    memset(clean, 0, sample->data.size);
    for (unsigned i = 0; i < format->field_count; i++)
        keep_field(scrubbing, sample->data, &format->fields[i], clean);
    memcpy(bytes + (sample->data.bytes - bytes), clean, sample->data.size);
    if (!sample->event->wants_task)
        memset(bytes + offsetof(struct sample_start, pid), 0, 2 * sizeof(uint32_t));
}

void records_scrub(const void *context, const struct scrubbing *scrubbing, uint8_t *bytes,
                   size_t size)
{
    struct ring_record record;

    /* The same source also answers read(). No record of a ring is as short as that answer. */
    if (size == sizeof(struct perf_reading))
        return;
    for (; records_parse(context, bytes, size, &record) == 0; size -= record.size) {
        if (record.kind == RECORD_SAMPLE)
            scrub_sample(scrubbing, &record.sample, bytes);
        bytes += record.size;
    }
    memset(bytes, 0, size);
}
