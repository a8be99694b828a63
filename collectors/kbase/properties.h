/* What kbase tells of its GPU, from each of the three forms in which it does. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define KBASE_MAX_GROUPS 16
#define KBASE_UK_PROPERTIES_SIZE 536

struct kbase_properties {
    uint64_t id; /* the GPU_ID register, in its 32- or 64-bit form */
    uint64_t features;
    uint64_t shader_present;
    uint64_t group_cores[KBASE_MAX_GROUPS];
    unsigned core_groups;
    unsigned l2_slices;
    unsigned bus_bytes;
};

/* Both give -EBADMSG if the bytes are cut, or name no GPU or no core. */
int kbase_parse_properties(const uint8_t *blob, size_t size, struct kbase_properties *properties);
int kbase_parse_uk_properties(const uint8_t *bytes, size_t size,
                              struct kbase_properties *properties);

/* The sysfs file gpuinfo, such as "Mali-G610 4 cores r0p0 0xA867". -EBADMSG for anything else. */
int kbase_parse_gpuinfo(const char *text, uint64_t *id, unsigned *cores);
