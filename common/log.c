#include "common/log.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <syslog.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/text.h"
#include "common/thread.h"

#define LINE_SIZE 1024

struct message {
    int level;
    char text[LINE_SIZE];
};

/* A process has one log, as it has one standard error. */
static atomic_int threshold = LOG_LEVEL_INFO;
static atomic_bool use_syslog;
static int queue[2], writer = -1; /* set before there are other threads */

void log_configure(enum log_level most_detailed, bool to_syslog)
{
    if (to_syslog && !use_syslog)
        openlog("mali-exporter", LOG_PID | LOG_NDELAY, LOG_DAEMON);
    threshold = (int)most_detailed;
    use_syslog = to_syslog;
}

/* Not through stdio, whose lock a stalled write would keep from exit(). */
static void write_message(const struct message *message)
{
    static const int priorities[] = {LOG_ERR, LOG_WARNING, LOG_INFO, LOG_DEBUG};
    char line[LINE_SIZE + 32];

    if (use_syslog)
        syslog(priorities[message->level], "%s", message->text);
    else if (text_format(line, sizeof(line), "mali-exporter: %s\n", message->text))
        (void)!write(STDERR_FILENO, line, strlen(line));
}

static void write_queue(void *unused)
{
    struct message message;

    (void)unused;
    while (recv(queue[0], &message, sizeof(message), 0) > 0)
        write_message(&message);
}

void log_in_background(void)
{
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, queue) == 0)
        writer = errand_start(write_queue, NULL);
}

void log_finish(void)
{
    if (writer >= 0 && shutdown(queue[1], SHUT_WR) == 0)
        (void)errand_wait(writer, SECOND);
}

void log_message(enum log_level level, const char *format, ...)
{
    struct message message;
    char raw[LINE_SIZE];
    va_list arguments;

    if ((int)level > threshold)
        return;
    va_start(arguments, format);
    (void)vsnprintf(raw, sizeof(raw), format, arguments);
    va_end(arguments);
    message.level = (int)level;
    text_make_printable(message.text, sizeof(message.text), raw);
    if (writer < 0)
        write_message(&message);
    else
        (void)send(queue[1], &message, sizeof(message.level) + strlen(message.text) + 1,
                   MSG_DONTWAIT | MSG_NOSIGNAL);
}
