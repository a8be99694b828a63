/* Lists of process ids, in rising order, which may repeat. */
#pragma once

#include "collectors/kernel/kernel.h"

struct pids {
    int *ids;
    unsigned count, capacity;
};

/* Every process that /proc shows. The list is left alone on failure. */
int pids_list_all(struct pids *pids, struct kernel *kernel);
/* One for each open file in the text of debugfs dri/N/clients. -EBADMSG if it is not that. */
int pids_parse_clients(struct pids *pids, const char *text);
/* How many times it is in the list. */
unsigned pids_occurrences(const struct pids *pids, int pid);
void pids_free(struct pids *pids);
