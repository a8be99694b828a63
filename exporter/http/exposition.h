/* Snapshots as Prometheus or OpenMetrics text. No socket is involved. */
#pragma once

#include <stdio.h>

#include "exporter/core/snapshot.h"

enum exposition_format {
    FORMAT_PROMETHEUS,
    FORMAT_OPENMETRICS
};

#define COLLECTOR_BIT(id) (UINT32_C(1) << (id))
#define EVERY_COLLECTOR (COLLECTOR_BIT(COLLECTOR_COUNT) - 1)

struct exposition_choice {
    enum exposition_format format;
    uint32_t collectors;
    bool without_process; /* leave out process_*, for a reader that has its own */
};

/* Takes the next piece of the text. An error ends the encoding and becomes its result. */
typedef int exposition_sink(void *context, const char *bytes, size_t size);

/* Private metrics are never written. */
int exposition_write(const struct snapshot *snapshot, struct exposition_choice choice,
                     exposition_sink *sink, void *context);
/* The sink whose context is a FILE. */
int exposition_to_file(void *file, const char *bytes, size_t size);

/* The whole snapshot in the Prometheus text format. */
int exposition_print(const struct snapshot *snapshot, FILE *out);
