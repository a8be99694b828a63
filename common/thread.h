/* Detached threads with every signal blocked, since an interrupted counter dump loses its sample.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

int thread_start(void *(*body)(void *), void *argument);

/* For work that may never return. Gives a descriptor for errand_wait(). */
int errand_start(void (*work)(void *argument), void *argument);
/* Closes the descriptor. False if the work is not done in time, and then it is left to itself. */
bool errand_wait(int errand, int64_t patience_ns);
