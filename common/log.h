/* One line a message, to standard error or syslog, with control characters taken out. */
#pragma once

#include <stdbool.h>

#include "common/base.h"

enum log_level {
    LOG_LEVEL_ERROR,
    LOG_LEVEL_WARN,
    LOG_LEVEL_INFO,
    LOG_LEVEL_DEBUG
};

void log_configure(enum log_level most_detailed, bool to_syslog);
void log_message(enum log_level level, const char *format, ...) PRINTF_LIKE(2);

/*
 * From now on a thread does the writing, so that a reader that stalls holds nobody up. What does
 * not fit its queue is lost. Finishing waits a moment for the queue, and ends the log.
 */
void log_in_background(void);
void log_finish(void);

#define log_error(...) log_message(LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warn(...) log_message(LOG_LEVEL_WARN, __VA_ARGS__)
#define log_info(...) log_message(LOG_LEVEL_INFO, __VA_ARGS__)
