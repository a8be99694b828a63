/* The service's two snapshot files. It serves on without a place for them in the runtime directory.
 */
#pragma once

#include <pthread.h>

#include "exporter/core/snapshot_file.h"

struct snapshot_files {
    struct snapshot_file *metrics, *private_rows;
    int readable; /* `metrics` for the HTTP process, whether or not it still has a name */
};

struct snapshots {
    pthread_mutex_t lock; /* between publishing and replacing the files */
    struct snapshot_files files;
};

/* Puts new, empty files in place of any that it has. Nothing changes if that fails. */
int snapshots_create(struct snapshots *snapshots, int directory);
/* The same, with files that have no name, and which `top` therefore cannot find. */
int snapshots_create_nameless(struct snapshots *snapshots);
/* Whether both files are in this directory. */
bool snapshots_are_in(const struct snapshots *snapshots, int directory);

void snapshots_write(struct snapshots *snapshots, const struct snapshot *metrics,
                     const struct snapshot *private_rows);
void snapshots_remove(struct snapshots *snapshots, int directory);
