/* From the store to snapshots, within the limit on series. */
#pragma once

#include "exporter/core/snapshot.h"
#include "exporter/core/store.h"

/*
 * Brings the rows and values of both snapshots up to date. If the rows changed, `over_limit`
 * becomes the set of collectors, a bit each, that had metrics left out.
 */
void layout_update(struct store *store, struct snapshot *metrics, struct snapshot *private_rows,
                   unsigned *over_limit);
