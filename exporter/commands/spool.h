/* A bounded queue of lines and the thread that writes them, so that sampling never waits for it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct spool;

/* At most `capacity` bytes wait, beside as many being written. The ending closes the output. */
struct spool *spool_new(size_t capacity, const char *ending);
/* Lines may be put in before this. Call it with signals blocked. */
int spool_start(struct spool *spool, int fd);
/* Whole lines, from any thread. False if there is no room for them. */
bool spool_put(struct spool *spool, const char *text, size_t length);
/* The negative errno that ended the writing, or 0. */
int spool_error(struct spool *spool);
/*
 * Writes what is left, frees the spool and returns its error. If the output stalls, it gives up
 * with -ECANCELED once `give_up` returns true. Accepts NULL.
 */
int spool_finish(struct spool *spool, bool (*give_up)(void *context), void *context);
