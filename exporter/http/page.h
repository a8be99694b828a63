/* The page at "/": the GPUs, and the state of each collector. */
#pragma once

#include <stdio.h>

#include "exporter/core/snapshot.h"

/* The snapshot is NULL when there is none that may be served. */
void page_print(const struct snapshot *snapshot, FILE *out);
