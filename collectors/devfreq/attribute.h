/* A sysfs file that can fail alone: it is opened when first read, and again if it went away. */
#pragma once

#include "collectors/collector.h"

/* A page, which is the most that sysfs gives, and a terminator. */
#define ATTRIBUTE_SIZE 4097

struct attribute {
    struct kernel *kernel;
    const char *folder, *name; /* borrowed */
    struct source *source;
    int error; /* of the last reading; a caller sets it for a text that it cannot parse */
};

void attribute_init(struct attribute *file, struct kernel *kernel, const char *folder,
                    const char *name);
void attribute_close(struct attribute *file);
bool attribute_exists(const struct attribute *file);

/* Both are false on failure. A number is never negative. */
bool attribute_read(struct attribute *file, char *text, size_t size);
bool attribute_read_number(struct attribute *file, int64_t *value);

/* Whether the last reading stands. If not, reports the problem. */
bool attribute_check(const struct attribute *file, struct report *report);

/*
 * True once a period at most, on average. It allows a tenth of it early, or a sampling interval
 * of the same length would miss every other turn by its jitter.
 */
bool take_turn(int64_t *next_ns, int64_t now_ns, int64_t period_ns);
