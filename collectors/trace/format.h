/* The layout of a tracepoint's records, from its `format` file. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TRACE_MAX_FIELDS 20

enum trace_field_kind {
    FIELD_IS_NUMBER,
    FIELD_IS_POINTER,
    FIELD_IS_ARRAY,  /* of a fixed size */
    FIELD_IS_STRING, /* __data_loc: the field says where in the record the text is */
};

struct trace_field {
    char name[28];
    uint16_t offset, size;
    enum trace_field_kind kind;
};

struct trace_format {
    uint16_t id;
    unsigned field_count;
    struct trace_field fields[TRACE_MAX_FIELDS];
};

/* What a tracepoint wrote. */
struct trace_data {
    const uint8_t *bytes;
    size_t size;
};

/* -EBADMSG unless the text has an id and fields that make sense. */
int trace_format_parse(const char *text, struct trace_format *format);
/* NULL if this kernel's event has no such field. */
const struct trace_field *trace_format_field(const struct trace_format *format, const char *name);

/* A number or pointer, without sign extension. 0 if the field is NULL or not in the data. */
uint64_t trace_number(struct trace_data data, const struct trace_field *field);
/* Text inside the data. Empty if the field is NULL, is no text, or is not terminated. */
const char *trace_string(struct trace_data data, const struct trace_field *field);
