/* Recording what passes the seam, and playing it back. */
#pragma once

#include "collectors/kernel/backend.h"
#include "exporter/config/settings.h"

struct recorder;

/*
 * Puts a recorder in front of *kernel; freeing the new *kernel frees the old one. A file that is
 * already at the path is replaced only once there is an interval to replay. The path
 * must outlive the recorder. Logs why it fails.
 */
int recorder_new(const char *path, const struct settings *settings, struct kernel **kernel,
                 struct recorder **recorder);
/* Recording ends when writing fails, or after the last sample: a forced pass but the first. */
bool recorder_has_ended(struct recorder *recorder);
/*
 * Ends the file and frees the recorder, before or after its kernel is freed. After a run that
 * failed, `keep_last_pass` is false. Logs why it fails.
 */
int recorder_finish(struct recorder *recorder, bool keep_last_pass);

/* Logs why it fails. Changes the settings that a capture dictates, such as the interval. */
int replay_kernel_new(const char *path, struct settings *settings, struct kernel **kernel);
/* The same from uncompressed bytes, which come from malloc() and are taken over in any case. */
int replay_kernel_from_bytes(uint8_t *bytes, size_t size, struct settings *settings,
                             struct kernel **kernel, const char **fault);
