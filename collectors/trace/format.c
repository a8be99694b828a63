#include "collectors/trace/format.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "common/text.h"

/* Reads "KEY:NUMBER;" and moves past it. */
static bool take_attribute(const char **cursor, const char *key, uint16_t *value)
{
    const char *at = text_after(*cursor + strspn(*cursor, " \t"), key);
    uint64_t number;

    if (!at || !text_take_u64(&at, &number) || number > UINT16_MAX || *at != ';')
        return false;
    *value = (uint16_t)number;
    *cursor = at + 1;
    return true;
}

/* A declaration is as in C: "u32 count", "struct dma_fence * fence" or "char comm[16]". */
static bool parse_declaration(const char *start, const char *end, struct trace_field *field)
{
    bool is_array = end > start && end[-1] == ']';
    const char *name;

    if (is_array && !(end = memrchr(start, '[', (size_t)(end - start))))
        return false;
    for (name = end; name > start && (isalnum((unsigned char)name[-1]) || name[-1] == '_');)
        name--;
    (void)text_format(field->name, sizeof(field->name), "%.*s", (int)(end - name), name);

    if (text_after(start, "__data_loc "))
        field->kind = FIELD_IS_STRING;
    else if (memchr(start, '*', (size_t)(name - start)))
        field->kind = FIELD_IS_POINTER;
    else
        field->kind = is_array ? FIELD_IS_ARRAY : FIELD_IS_NUMBER;
    return name != end;
}

static bool parse_field(const char *text, struct trace_field *field)
{
    const char *end = text + strcspn(text, ";\n");
    const char *cursor = end + 1;

    return *end == ';' && parse_declaration(text, end, field) &&
           take_attribute(&cursor, "offset:", &field->offset) &&
           take_attribute(&cursor, "size:", &field->size);
}

int trace_format_parse(const char *text, struct trace_format *format)
{
    struct trace_format parsed = {0};
    uint64_t id = 0;

    for (const char *line = text; line; line = text_next_line(line)) {
        const char *id_text = text_after(line, "ID:");
        const char *field = text_after(line + strspn(line, " \t"), "field:");

        if (id_text && !text_take_u64(&id_text, &id))
            return -EBADMSG;
        if (field && (parsed.field_count == TRACE_MAX_FIELDS ||
                      !parse_field(field, &parsed.fields[parsed.field_count++])))
            return -EBADMSG;
    }
    if (id == 0 || id > UINT16_MAX || parsed.field_count == 0)
        return -EBADMSG;
    parsed.id = (uint16_t)id;
    *format = parsed;
    return 0;
}

const struct trace_field *trace_format_field(const struct trace_format *format, const char *name)
{
    for (unsigned i = 0; i < format->field_count; i++)
        if (strcmp(format->fields[i].name, name) == 0)
            return &format->fields[i];
    return NULL;
}

uint64_t trace_number(struct trace_data data, const struct trace_field *field)
{
    uint16_t half;
    uint32_t word;
    uint64_t wide;

    if (!field || (size_t)field->offset + field->size > data.size)
        return 0;
    switch (field->size) {
    case 1:
        return data.bytes[field->offset];
    case sizeof(half):
        memcpy(&half, data.bytes + field->offset, sizeof(half));
        return half;
    case sizeof(word):
        memcpy(&word, data.bytes + field->offset, sizeof(word));
        return word;
    case sizeof(wide):
        memcpy(&wide, data.bytes + field->offset, sizeof(wide));
        return wide;
    default:
        return 0;
    }
}

const char *trace_string(struct trace_data data, const struct trace_field *field)
{
    size_t offset, size;

    if (field && field->kind == FIELD_IS_STRING) {
        uint64_t location = trace_number(data, field);

        offset = location & 0xffff;
        size = (location >> 16) & 0xffff;
    } else if (field && field->kind == FIELD_IS_ARRAY) {
        offset = field->offset;
        size = field->size;
    } else {
        return "";
    }
    if (offset + size > data.size || !memchr(data.bytes + offset, 0, size))
        return "";
    return (const char *)data.bytes + offset;
}
