/* The series that come from hardware counters, and the formula behind each. */
#pragma once

#include "collectors/collector.h"
#include "collectors/hwcnt/decoder.h"
#include "collectors/hwcnt/hold.h"

struct hwcnt_signals;

/* Compiles those that this GPU has, and the raw counters in the list. NULL if memory ran out. */
struct hwcnt_signals *hwcnt_signals_new(const struct gpu_model *model, struct hwcnt_shape shape,
                                        const char *raw_list, struct report *report);
void hwcnt_signals_free(struct hwcnt_signals *signals);

/* Decodes a sample for the three functions below. False if a series rests on a full counter. */
bool hwcnt_signals_decode(struct hwcnt_signals *signals, const struct hwcnt_sums *sums,
                          double seconds);
void hwcnt_signals_report(const struct hwcnt_signals *signals, struct report *report);
/* These two need only the front end's counters, and are false if those were full. */
bool hwcnt_signals_cycles(const struct hwcnt_signals *signals, struct busy_span *span);
bool hwcnt_signals_work(const struct hwcnt_signals *signals, struct hold_work *work);

/* Keeps the series without a sample. Rates count the time that the GPU is known to have slept. */
void hwcnt_signals_report_nothing(const struct hwcnt_signals *signals, double asleep_seconds,
                                  struct report *report);
