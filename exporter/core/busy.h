/* One GPU's busy time: each stretch of time is counted once, from the best source that saw it. */
#pragma once

#include "collectors/report.h"
#include "exporter/config/settings.h"
#include "exporter/core/window.h"

struct busy;

extern const char *const busy_source_names[BUSY_SOURCE_COUNT];

struct busy *busy_new(const struct settings *settings);
void busy_free(struct busy *busy);

void busy_take_span(struct busy *busy, enum busy_source source, const struct busy_span *span);
void busy_take_clock(struct busy *busy, double mean_hertz, double top_hertz, int64_t now_ns);
void busy_take_observed(struct busy *busy, int64_t from_ns, int64_t to_ns, int64_t now_ns);

/* Settles what has come in. Returns false if the GPU has been working with no source watching. */
bool busy_report(struct busy *busy, struct report *report, int64_t now_ns, int64_t elapsed_ns);
