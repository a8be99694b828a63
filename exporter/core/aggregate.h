/* Takes in reports and gives out snapshots. The caller does the locking. */
#pragma once

#include "exporter/config/settings.h"
#include "exporter/core/snapshot.h"
#include "exporter/core/store.h"

struct moment {
    int64_t now_ns;     /* kernel_now() */
    int64_t elapsed_ns; /* since sampling began */
};

/* What is worked out for a GPU from the reports of several collectors. */
struct gpu_figures {
    struct busy *busy;
    struct clients *clients; /* NULL if applications are not wanted */
    struct report report;
    struct feed feed;
};

struct aggregate {
    struct store store;
    struct gpu_figures *gpus[MAX_GPUS];
    struct clients *clients[MAX_GPUS]; /* these outlast a reload and a replay's loop */
    unsigned over_limit;               /* collectors that had metrics left out, a bit each */
    bool lacks_busy_source;
    struct snapshot *metrics, *private_rows;
};

/* It starts zeroed. */
int aggregate_init(struct aggregate *aggregate);
void aggregate_release(struct aggregate *aggregate);
/* At the start, and after any change of settings. */
void aggregate_configure(struct aggregate *aggregate, const struct settings *settings);

int aggregate_add_gpu(struct aggregate *aggregate, const struct gpu *gpu,
                      const struct settings *settings);
/* Voids all that is known of this GPU but its totals. */
void aggregate_remove_gpu(struct aggregate *aggregate, unsigned index);

void aggregate_take(struct aggregate *aggregate, struct feed *feed, struct report *report,
                    struct moment moment);
/* Works out the GPUs' figures. */
void aggregate_settle(struct aggregate *aggregate, struct moment moment);
/* Brings the snapshots up to date. */
void aggregate_publish(struct aggregate *aggregate, struct moment moment);
