#include "exporter/commands/spool.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "exporter/commands/line_file.h"

/* Lines gather for this long, since a write and a wake-up cost more than making one. */
#define PAUSE (100 * MILLISECOND)

/* Two buffers that change places. Unlike a ring, they touch only the memory that a backlog needs.
 */
struct spool {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t writer;
    char *filling, *draining;
    size_t capacity, length;
    bool started, idle, closing, done;
    atomic_int error;
    const char *ending;
    struct line_file file;
};

static void free_spool(struct spool *spool)
{
    (void)pthread_cond_destroy(&spool->changed);
    (void)pthread_mutex_destroy(&spool->lock);
    free(spool->filling);
    free(spool->draining);
    free(spool);
}

struct spool *spool_new(size_t capacity, const char *ending)
{
    struct spool *spool = calloc(1, sizeof(*spool));
    pthread_condattr_t attributes;

    if (!spool)
        return NULL;
    (void)pthread_mutex_init(&spool->lock, NULL);
    (void)pthread_condattr_init(&attributes);
    (void)pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    (void)pthread_cond_init(&spool->changed, &attributes);
    (void)pthread_condattr_destroy(&attributes);
    spool->capacity = capacity;
    spool->ending = ending;
    spool->filling = malloc(capacity);
    spool->draining = malloc(capacity);
    if (spool->filling && spool->draining)
        return spool;
    free_spool(spool);
    return NULL;
}

/* False if it ended early. */
static bool pause_for_change(struct spool *spool)
{
    struct timespec deadline = to_timespec(clock_ns(CLOCK_MONOTONIC) + PAUSE);

    return pthread_cond_timedwait(&spool->changed, &spool->lock, &deadline) == ETIMEDOUT;
}

static void drain(struct spool *spool)
{
    char *text = spool->filling;
    size_t length = spool->length;

    spool->filling = spool->draining;
    spool->draining = text;
    spool->length = 0;
    (void)pthread_mutex_unlock(&spool->lock);
    spool->error = line_file_write(&spool->file, text, length);
    line_file_end_for_now(&spool->file, spool->ending);
    (void)pthread_mutex_lock(&spool->lock);
}

static void *write_lines(void *argument)
{
    struct spool *spool = argument;

    (void)pthread_mutex_lock(&spool->lock);
    while (!spool->error && (spool->length > 0 || !spool->closing)) {
        spool->idle = spool->length == 0;
        if (spool->idle) {
            (void)pthread_cond_wait(&spool->changed, &spool->lock);
            continue;
        }
        drain(spool);
        if (!spool->closing && spool->length < spool->capacity / 2)
            (void)pause_for_change(spool);
    }
    (void)pthread_mutex_unlock(&spool->lock);
    if (!spool->error && *spool->ending)
        spool->error = line_file_write(&spool->file, spool->ending, strlen(spool->ending));
    (void)pthread_mutex_lock(&spool->lock);
    spool->done = true;
    (void)pthread_cond_broadcast(&spool->changed);
    (void)pthread_mutex_unlock(&spool->lock);
    return NULL;
}

int spool_start(struct spool *spool, int fd)
{
    line_file_open(&spool->file, fd);
    int error = pthread_create(&spool->writer, NULL, write_lines, spool);
    spool->started = error == 0;
    if (error)
        line_file_close(&spool->file);
    return -error;
}

bool spool_put(struct spool *spool, const char *text, size_t length)
{
    (void)pthread_mutex_lock(&spool->lock);
    bool fits = length <= spool->capacity - spool->length;
    bool was_low = spool->length < spool->capacity / 2;
    if (fits) {
        memcpy(spool->filling + spool->length, text, length);
        spool->length += length;
    }
    if (spool->idle || (was_low && spool->length >= spool->capacity / 2))
        (void)pthread_cond_broadcast(&spool->changed);
    (void)pthread_mutex_unlock(&spool->lock);
    return fits;
}

int spool_error(struct spool *spool)
{
    return spool->error;
}

int spool_finish(struct spool *spool, bool (*give_up)(void *context), void *context)
{
    if (!spool)
        return 0;
    (void)pthread_mutex_lock(&spool->lock);
    spool->closing = true;
    (void)pthread_cond_broadcast(&spool->changed);
    while (spool->started && !spool->done && !(pause_for_change(spool) && give_up(context)))
        ;
    bool stalled = spool->started && !spool->done;
    (void)pthread_mutex_unlock(&spool->lock);
    /* The writer keeps the spool until the process ends. */
    if (stalled)
        return -ECANCELED;
    int error = spool->error;
    if (spool->started) {
        (void)pthread_join(spool->writer, NULL);
        line_file_close(&spool->file);
    }
    free_spool(spool);
    return error;
}
