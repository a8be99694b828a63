/* An open kbase device node, after the handshake that tells which interface it speaks. */
#pragma once

#include "collectors/gpu/gpu.h"
#include "collectors/kbase/properties.h"

enum kbase_interface {
    KBASE_UK, /* the legacy calls */
    KBASE_JM, /* job manager */
    KBASE_CSF,
};

struct kbase_device {
    struct source *node;
    enum kbase_interface interface;
    unsigned major, minor;
    char release[48]; /* "r43p0-01eac0"; empty if the driver does not say */
    struct kbase_properties properties;
};

/*
 * -EOPNOTSUPP if the driver speaks no version that we do. The device has a context until it is
 * closed, also after a failure, and closing it powers the GPU up for a moment.
 */
int kbase_device_open(struct kbase_device *device, struct kernel *kernel, const char *node);
void kbase_device_close(struct kbase_device *device);

/* An ioctl that takes only a struct, whose size is part of the number. */
int kbase_call(struct source *source, const char *name, uint32_t number, void *argument);
/* The same for one that takes what it returns. */
int kbase_take(struct source *source, const char *name, uint32_t number, void *argument);
/* A legacy call. Its argument starts with 8 bytes that this fills in and checks. */
int kbase_uk_call(struct source *node, const char *name, uint32_t number, void *argument);

/* Releases before Midgard's r7 do not have one. */
bool kbase_has_reader(const struct kbase_device *device);

gpu_identifier identify_kbase;
