#include "exporter/commands/top_feed.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/text.h"

static void detach(struct top_feed *feed)
{
    snapshot_file_close(feed->metrics);
    snapshot_file_close(feed->private_rows);
    feed->metrics = feed->private_rows = NULL;
}

static bool map_file(const char *directory, const char *name, struct snapshot_file **file)
{
    char path[512];

    (void)text_format(path, sizeof(path), "%s/%s", directory, name);
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    int result = snapshot_file_map(fd, file);
    (void)close(fd);
    return result == 0;
}

static bool read_service(struct top_feed *feed)
{
    return feed->metrics && snapshot_file_read(feed->metrics, &feed->latest.metrics) >= 0 &&
           snapshot_file_read(feed->private_rows, &feed->latest.private_rows) >= 0 &&
           !snapshot_is_stale(&feed->latest.metrics, clock_ns(CLOCK_MONOTONIC));
}

static bool attach(struct top_feed *feed)
{
    const char *directory = feed->settings->path_runtime;

    detach(feed);
    feed->latest.metrics.header = feed->latest.private_rows.header = (struct snapshot_header){0};
    if (map_file(directory, METRICS_FILE, &feed->metrics) &&
        map_file(directory, PRIVATE_FILE, &feed->private_rows) && read_service(feed))
        return true;
    detach(feed);
    feed->latest.metrics.header = feed->latest.private_rows.header = (struct snapshot_header){0};
    return false;
}

static void keep(void *context, const struct snapshot *metrics, const struct snapshot *private_rows)
{
    struct top_feed *feed = context;

    (void)pthread_mutex_lock(&feed->lock);
    readings_keep(&feed->latest, metrics, private_rows);
    (void)pthread_mutex_unlock(&feed->lock);
}

int top_feed_open(struct top_feed *feed, const struct settings *settings)
{
    feed->settings = settings;
    (void)pthread_mutex_init(&feed->lock, NULL);
    if (!*settings->replay && attach(feed)) {
        feed->session.signals = session_watch_signals();
        return LESSER(feed->session.signals, 0);
    }
    int result = session_open(&feed->session, settings, false);
    return result < 0 ? result : session_start(&feed->session, keep, feed);
}

bool top_feed_is_service(const struct top_feed *feed)
{
    return !feed->session.monitor;
}

bool top_feed_read(struct top_feed *feed, struct readings *readings)
{
    /* A service that was started again has new files. */
    if (top_feed_is_service(feed) && !read_service(feed) && !attach(feed))
        return false;
    /* Another service's layout may have the same number. */
    readings->metrics.header.layout = readings->private_rows.header.layout = 0;
    (void)pthread_mutex_lock(&feed->lock);
    readings_keep(readings, &feed->latest.metrics, &feed->latest.private_rows);
    (void)pthread_mutex_unlock(&feed->lock);
    return !snapshot_is_stale(&readings->metrics, clock_ns(CLOCK_MONOTONIC));
}

void top_feed_close(struct top_feed *feed)
{
    session_close(&feed->session);
    detach(feed);
}
