/* A recorded conversation with kbase. tests/unit/kbase-captures/README.md has the format. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define OWN_KBASE_RECORDINGS "tests/unit/kbase-captures"

struct recorded_bytes {
    uint8_t *bytes;
    size_t size;
};

struct recorded_call {
    int fd, result;
    uint32_t number;
    int pointer_at; /* -1 if there is none */
    struct recorded_bytes in, out, pointed_in, pointed_out;
};

struct recorded_sample {
    int fd;
    size_t offset;
    struct recorded_bytes contents;
    const struct recorded_call *fetch;
};

struct kbase_recording {
    char name[96];
    bool other_choices;       /* its client did not ask for every counter, or not on demand */
    size_t mapping_sizes[64]; /* by descriptor */
    unsigned call_count, sample_count;
    struct recorded_call calls[2048];
    struct recorded_sample samples[64];
};

/* Fails the test if it cannot be read. */
struct kbase_recording *kbase_recording_load(const char *folder, const char *name);
void kbase_recording_free(struct kbase_recording *recording);
/* The first call with this number that succeeded, and that has a pointer if `with_pointer`. */
struct recorded_call *kbase_recording_find(struct kbase_recording *recording, uint32_t number,
                                           bool with_pointer);
