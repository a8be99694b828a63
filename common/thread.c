#include "common/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/clock.h"

#define STACK_SIZE ((size_t)512 * 1024)

struct errand {
    void (*work)(void *argument);
    void *argument;
    int until_done; /* the writing end of a pipe */
};

int thread_start(void *(*body)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_t thread;
    sigset_t all, before;

    (void)pthread_attr_init(&attributes);
    (void)pthread_attr_setstacksize(&attributes, STACK_SIZE);
    (void)pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    (void)sigfillset(&all);
    (void)pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&thread, &attributes, body, argument);
    (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
    (void)pthread_attr_destroy(&attributes);
    return -error;
}

static void *run_errand(void *argument)
{
    struct errand *errand = argument;
    int until_done = errand->until_done;

    errand->work(errand->argument);
    free(errand);
    (void)close(until_done);
    return NULL;
}

int errand_start(void (*work)(void *argument), void *argument)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    struct errand *errand = malloc(sizeof(*errand));
    if (errand)
        *errand = (struct errand){work, argument, ends[1]};
    int error = errand ? thread_start(run_errand, errand) : -ENOMEM;
    if (error == 0)
        return ends[0];
    free(errand);
    (void)close(ends[0]);
    (void)close(ends[1]);
    return error;
}

bool errand_wait(int errand, int64_t patience_ns)
{
    struct pollfd end = {.fd = errand};
    bool done = poll_until(&end, 1, clock_ns(CLOCK_MONOTONIC) + patience_ns) > 0;

    (void)close(errand);
    return done;
}
