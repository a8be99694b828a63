#include "common/log.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <syslog.h>

#include "common/text.h"

/* A process has one log, as it has one standard error. */
static atomic_int threshold = LOG_LEVEL_INFO;
static atomic_bool use_syslog;

void log_configure(enum log_level most_detailed, bool to_syslog)
{
    if (to_syslog)
        openlog("mali-exporter", LOG_PID | LOG_NDELAY, LOG_DAEMON);
    threshold = (int)most_detailed;
    use_syslog = to_syslog;
}

void log_message(enum log_level level, const char *format, ...)
{
    static const int priorities[] = {LOG_ERR, LOG_WARNING, LOG_INFO, LOG_DEBUG};
    char raw[1024], line[1024];
    va_list arguments;

    if ((int)level > threshold)
        return;
    va_start(arguments, format);
    (void)vsnprintf(raw, sizeof(raw), format, arguments);
    va_end(arguments);
    text_make_printable(line, sizeof(line), raw);
    if (use_syslog)
        syslog(priorities[level], "%s", line);
    else
        (void)fprintf(stderr, "mali-exporter: %s\n", line);
}
