/* The ways to run the program. Each returns the status to exit with. */
#pragma once

#include "exporter/config/config.h"

#define EXIT_USAGE 2

int service_main(const struct invocation *invocation, int argc, char **argv);
int once_main(const struct invocation *invocation);
int doctor_main(const struct invocation *invocation);
int top_main(const struct invocation *invocation);
int stat_main(const struct invocation *invocation);
int record_main(const struct invocation *invocation);
int trace_main(const struct invocation *invocation);
int capture_main(const struct invocation *invocation);
int restore_main(const struct invocation *invocation);

struct snapshot;
/* To standard output. Logs why it fails, and returns a negative errno. */
int print_metrics(const struct snapshot *snapshot);
