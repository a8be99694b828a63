/* One GPU's users, as every source reports them, turned into series by application and process. */
#pragma once

#include "collectors/report.h"

struct clients;

/* NULL if there is no memory. */
struct clients *clients_new(void);
/* Accepts NULL. */
void clients_free(struct clients *clients);
/* Several GPUs divide the share of series between them. */
void clients_set_gpu_count(struct clients *clients, unsigned gpu_count);

/* After each report_clients(). Here and below, elapsed_ns never goes back. */
void clients_take(struct clients *clients, enum client_source source,
                  const struct client_usage *usages, unsigned count, double seconds,
                  int64_t elapsed_ns);
/* At each publication. */
void clients_report(struct clients *clients, struct report *report, int64_t elapsed_ns);
/* When a replay starts again: the processes' running totals are void. */
void clients_rebase(struct clients *clients);
