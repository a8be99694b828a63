/* The state of each collector, summed up from its tasks. */
#pragma once

#include "exporter/core/scheduler.h"

void status_report(const struct scheduler *scheduler, struct report *report, int64_t now_ns);
