/* Where top's snapshots come from: the service if one is running, else collectors of its own. */
#pragma once

#include <pthread.h>

#include "exporter/commands/readings.h"
#include "exporter/commands/session.h"
#include "exporter/core/snapshot_file.h"

/* It starts zeroed. */
struct top_feed {
    const struct settings *settings;
    struct snapshot_file *metrics, *private_rows;
    struct session session;
    pthread_mutex_t lock;
    struct readings latest;
};

/* Logs why it fails. Call top_feed_close() either way. */
int top_feed_open(struct top_feed *feed, const struct settings *settings);
bool top_feed_is_service(const struct top_feed *feed);
/* False if what there is has gone stale. */
bool top_feed_read(struct top_feed *feed, struct readings *readings);
void top_feed_close(struct top_feed *feed);
