/* The two kinds of counter reader that kbase has. */
#pragma once

#include "collectors/hwcnt/backend.h"
#include "collectors/hwcnt/kbase_lists.h"
#include "collectors/kbase/device.h"

struct kbase_reader {
    /* It stays open, because in old releases the reader alone does not pin the module. */
    struct kbase_device device;
    struct source *source;
    const char *step; /* what is being done, for the report if it fails */
    size_t mapping_size;
    int (*read)(struct kbase_reader *reader, struct hwcnt_session *session,
                struct hwcnt_sums *sums);
    union {
        struct {
            struct hwcnt_dump_map map;
            size_t sample_size, block_words;
            unsigned empty_samples;
        } vinstr;
        struct {
            struct kbase_offer offer;
            size_t item_size;
        } prfcnt;
    };
};

/* Each starts counting on the open device, and fills in the reader and the session. */
int kbase_vinstr_start(struct kbase_reader *reader, struct hwcnt_session *session);
int kbase_prfcnt_start(struct kbase_reader *reader, struct hwcnt_session *session);
