/* Writes a capture's records to a file. After a failure it writes no more, and keeps the error. */
#pragma once

#include "collectors/kernel/capture_format.h"
#include "exporter/config/settings.h"

struct capture_writer;

int capture_writer_open(const char *path, const struct settings *settings,
                        struct capture_writer **writer);
/*
 * -EDQUOT and the like from the disk; -E2BIG if the capture reached its own limit; -ENODATA if it
 * never got a whole interval, and then what was at the path is still there.
 */
int capture_writer_close(struct capture_writer *writer);

void capture_writer_begin_pass(struct capture_writer *writer, const struct pass *pass);
void capture_writer_add(struct capture_writer *writer, const char *question,
                        const struct capture_answer *answer);
/* Once it returns 0, the pass can be replayed even if the process is killed. */
int capture_writer_end_pass(struct capture_writer *writer);
