/* Snapshots as Prometheus or OpenMetrics text. No socket is involved. */
#pragma once

#include <stdio.h>

#include "exporter/core/snapshot.h"

/* The whole snapshot in the Prometheus text format. */
int exposition_print(const struct snapshot *snapshot, FILE *out);
