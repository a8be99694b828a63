/* A snapshot in shared memory: one writer, and readers that can neither block nor confuse it. */
#pragma once

#include "exporter/core/snapshot.h"

/* Names in the runtime directory. */
#define METRICS_FILE "metrics"
#define PRIVATE_FILE "processes"

struct snapshot_file;

/* Replaces whatever has that name. All its space is claimed now, so that writing cannot fail. */
int snapshot_file_create(int directory, const char *name, struct snapshot_file **file);
void snapshot_file_write(struct snapshot_file *file, const struct snapshot *snapshot);

/* Maps it read-only; the descriptor can then be closed. -EPROTO if another version wrote it. */
int snapshot_file_map(int fd, struct snapshot_file **file);
/*
 * Brings `copy`, which starts zeroed, up to date, and checks it: 1 if it changed and 0 if not.
 * After -EAGAIN (nothing whole to read) or -EBADMSG the copy is empty, and so stale.
 */
int snapshot_file_read(const struct snapshot_file *file, struct snapshot *copy);

/* Accepts NULL. */
void snapshot_file_close(struct snapshot_file *file);
