/*
 * Libraries that only one of our two processes uses. Each costs a process hundreds of kilobytes of
 * private memory as it loads, so they are loaded at their first use and not by the linker.
 */
#pragma once

#if LOAD_LATE

/* For where a missing library should not end the process. Logs why it fails. */
int late_load(const char *library);
void *late_symbol(const char *library, const char *function);

/* The function itself, looked up once. Use it from one thread. */
#define LATE(library, function)                                                                    \
    (__extension__({                                                                               \
        static __typeof__(&(function)) found_;                                                     \
        if (!found_)                                                                               \
            found_ = (__typeof__(found_))late_symbol(library, #function);                          \
        found_;                                                                                    \
    }))

#else

static inline int late_load(const char *library)
{
    (void)library;
    return 0;
}

#define LATE(library, function) function

#endif
