/* Busy time from how often state_dump finds the engines working. */
#pragma once

#include "collectors/collector.h"

struct sampler;

/* Reports failures. */
int sampler_open(const struct environment *env, struct report *report, struct sampler **sampler);
int sampler_sample(struct sampler *sampler, struct report *report);
/* Accepts NULL. */
void sampler_close(struct sampler *sampler);
