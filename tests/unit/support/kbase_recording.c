#include "tests/unit/support/kbase_recording.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "tests/unit/support/rig.h"

static const char *value_of(const char *line, const char *key)
{
    char pattern[32];

    (void)text_format(pattern, sizeof(pattern), " %s=", key);
    const char *found = strstr(line, pattern);
    return found ? found + strlen(pattern) : NULL;
}

static long long number_of(const char *line, const char *key)
{
    const char *value = value_of(line, key);

    return value ? strtoll(value, NULL, 0) : -1;
}

static struct recorded_bytes bytes_of(const char *line, const char *key)
{
    const char *hex = value_of(line, key);
    struct recorded_bytes found = {.size = hex ? strcspn(hex, " \r\n") / 2 : 0};

    found.bytes = calloc(found.size + 1, 1);
    assert_non_null(found.bytes);
    for (size_t i = 0; i < found.size; i++)
        found.bytes[i] = (uint8_t)strtoul((char[]){hex[2 * i], hex[2 * i + 1], '\0'}, NULL, 16);
    return found;
}

static int result_of(const char *line)
{
    const char *error = value_of(line, "err");

    if (!error)
        return (int)number_of(line, "ret");
    return text_after(error, "EPERM") ? -EPERM : text_after(error, "ENOTTY") ? -ENOTTY : -EINVAL;
}

static void add_call(struct kbase_recording *recording, const char *line)
{
    assert_true(recording->call_count < COUNT_OF(recording->calls));
    recording->calls[recording->call_count++] = (struct recorded_call){
        .fd = (int)number_of(line, "fd"),
        .result = result_of(line),
        .number = (uint32_t)number_of(line, "req"),
        .pointer_at = (int)number_of(line, "ptr"),
        .in = bytes_of(line, "in"),
        .out = bytes_of(line, "out"),
        .pointed_in = bytes_of(line, "ptr_in"),
        .pointed_out = bytes_of(line, "ptr_out"),
    };
}

static void add_sample(struct kbase_recording *recording, const char *line)
{
    assert_true(recording->sample_count < COUNT_OF(recording->samples));
    assert_int_equal(number_of(line, "n"), recording->sample_count);
    assert_true(recording->call_count > 0);

    struct recorded_sample *sample = &recording->samples[recording->sample_count++];
    sample->fd = (int)number_of(line, "fd");
    sample->offset = (size_t)number_of(line, "off");
    sample->contents.size = (size_t)number_of(line, "len");
    sample->contents.bytes = calloc(sample->contents.size, 1);
    sample->fetch = &recording->calls[recording->call_count - 1];
    assert_in_range(sample->fd, 0, COUNT_OF(recording->mapping_sizes) - 1);
}

static void add_memory(struct kbase_recording *recording, const char *line)
{
    assert_true(recording->sample_count > 0);

    struct recorded_sample *sample = &recording->samples[recording->sample_count - 1];
    struct recorded_bytes part = bytes_of(line, "hex");
    size_t at = (size_t)number_of(line, "off") - sample->offset;

    assert_true(at <= sample->contents.size && part.size <= sample->contents.size - at);
    memcpy(sample->contents.bytes + at, part.bytes, part.size);
    free(part.bytes);
}

static void add_event(struct kbase_recording *recording, const char *line)
{
    if (text_after(line, "ioctl ")) {
        add_call(recording, line);
    } else if (text_after(line, "sample ")) {
        add_sample(recording, line);
    } else if (text_after(line, "mem ")) {
        add_memory(recording, line);
    } else if (text_after(line, "mmap ")) {
        size_t fd = (size_t)number_of(line, "fd") % COUNT_OF(recording->mapping_sizes);

        recording->mapping_sizes[fd] = (size_t)number_of(line, "len");
    }
}

struct kbase_recording *kbase_recording_load(const char *folder, const char *name)
{
    struct kbase_recording *recording = calloc(1, sizeof(*recording));
    char path[1024], *line = NULL;
    size_t capacity = 0;

    assert_non_null(recording);
    (void)text_copy(recording->name, sizeof(recording->name), name);
    recording->other_choices =
        strstr(name, "subset") || strstr(name, "periodic") || strstr(name, "overrun");
    (void)text_format(path, sizeof(path), "%s/%s.cap", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        fail_msg("cannot read %s", path);
    while (getline(&line, &capacity, file) >= 0)
        add_event(recording, line);
    free(line);
    (void)fclose(file);
    return recording;
}

void kbase_recording_free(struct kbase_recording *recording)
{
    for (unsigned i = 0; i < recording->call_count; i++) {
        free(recording->calls[i].in.bytes);
        free(recording->calls[i].out.bytes);
        free(recording->calls[i].pointed_in.bytes);
        free(recording->calls[i].pointed_out.bytes);
    }
    for (unsigned i = 0; i < recording->sample_count; i++)
        free(recording->samples[i].contents.bytes);
    free(recording);
}

struct recorded_call *kbase_recording_find(struct kbase_recording *recording, uint32_t number,
                                           bool with_pointer)
{
    for (unsigned i = 0; i < recording->call_count; i++) {
        struct recorded_call *call = &recording->calls[i];

        if (call->number == number && call->result >= 0 && (call->pointer_at >= 0) == with_pointer)
            return call;
    }
    return NULL;
}
