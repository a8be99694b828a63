/* The answers to /metrics. Scrapers that want the same of one snapshot share one. */
#pragma once

#include "exporter/http/exposition.h"
#include "exporter/http/mhd.h"

struct variant {
    struct exposition_choice choice;
    bool gzip;
};

struct rendering {
    struct variant variant;
    struct MHD_Response *response; /* the library keeps it for as long as it is being sent */
    size_t size;
};

struct renderings;

/* NULL without memory. */
struct renderings *renderings_new(void);
void renderings_free(struct renderings *renderings);

/* Call when the snapshot has changed. */
void renderings_forget(struct renderings *renderings);
/* Valid until the next call. NULL without memory. */
const struct rendering *renderings_get(struct renderings *renderings,
                                       const struct snapshot *snapshot, struct variant variant);
