/*
 * Turns any driver's job events into busy time, time by process, job totals and timeline entries.
 * Time that the events do not account for whole is left to other sources.
 */
#pragma once

#include "collectors/collector.h"
#include "collectors/trace/trace.h"

struct job_tracker;

/* Whatever pairs the events of one job. It may be used again once that job has ended. */
struct job_key {
    uint64_t high, low;
};

struct job_rules {
    unsigned engines; /* ENGINE_BITs of the engines that have series before their first job */
    /* The driver ends any job within this time of its start. One that is older lost its end. */
    int64_t longest_ns;
    /* An engine runs one job at a time: one that is started behind another waits for that. */
    bool in_turn;
    /* Some builds have the events and never fire them, so silence means idle only after a job. */
    bool may_stay_silent;
};

int job_tracker_new(const struct environment *env, const struct job_rules *rules,
                    struct job_tracker **tracker);
/* Accepts NULL. */
void job_tracker_free(struct job_tracker *tracker);

/* The whole of a collector's sample. The handler calls the functions below for each record. */
int job_tracker_sample(struct job_tracker *tracker, struct trace *trace, struct report *report,
                       trace_handler *handler, void *context);

/* Optional: a process has submitted the job. */
void job_queued(struct job_tracker *tracker, struct job_key key, int64_t time_ns, int pid);
/* The job may end without starting here, because it is cancelled or runs on another device. */
void job_expected(struct job_tracker *tracker, struct job_key key, int64_t time_ns);
/* The pid can be 0 if job_queued() gave it, or if it is not known. */
void job_started(struct job_tracker *tracker, struct job_key key, int64_t time_ns,
                 enum engine engine, int pid);
/* The end of a job that none of the others told of voids the time before it. */
void job_ended(struct job_tracker *tracker, struct job_key key, int64_t time_ns);
/* The same for a job that will be started again, and so does not count as done. */
void job_preempted(struct job_tracker *tracker, struct job_key key, int64_t time_ns);

/* False once the tracker has lost track of the job, as it does when records are lost. */
bool job_is_running(struct job_tracker *tracker, struct job_key key);
/* For a handler that finds that its events have misled it: no job is known any more. */
void job_tracker_forget(struct job_tracker *tracker, int64_t time_ns);
