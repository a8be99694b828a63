/* The metrics as a file for node_exporter's textfile collector. */
#pragma once

#include "exporter/config/settings.h"
#include "exporter/core/snapshot_file.h"

/* It starts zeroed. */
struct textfile {
    struct snapshot *snapshot; /* NULL while no file is wanted */
    int directory;
    int64_t period_ns, due_ns;
    int error; /* of the last write, so that it is logged once */
};

/* Opens the directory and checks that it can be written to. Logs why it fails. */
int textfile_open(struct textfile *textfile, const struct settings *settings);
/* Writes the file if that is due. Returns when it next is. */
int64_t textfile_tend(struct textfile *textfile, const struct snapshot_file *source);
/* node_exporter would serve a file that was left behind for ever. */
void textfile_remove(const struct textfile *textfile);
void textfile_close(struct textfile *textfile);
