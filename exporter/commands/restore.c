/* For service managers: what a killed process could not do for itself. */
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "collectors/switches.h"
#include "common/log.h"
#include "exporter/commands/commands.h"
#include "exporter/service/runtime_directory.h"

/* A killed process keeps its locks until the kernel has closed its perf events, which is slow. */
static void wait_for_locks(const char *path)
{
    int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + 3 * SECOND;
    DIR *directory = opendir(path);

    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (entry->d_name[0] == '.')
            continue;
        int fd = openat(dirfd(directory), entry->d_name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        if (fd < 0)
            continue;
        while (flock(fd, LOCK_EX | LOCK_NB) < 0 && clock_ns(CLOCK_MONOTONIC) < deadline_ns)
            (void)poll(NULL, 0, 50);
        (void)close(fd);
    }
    (void)closedir(directory);
}

int restore_main(const struct invocation *invocation)
{
    struct runtime_directory runtime = {0};

    if (runtime_directory_open(&runtime, invocation->settings.path_runtime) < 0)
        return EXIT_FAILURE;
    int refusal = runtime.refusal;

    runtime_directory_close(&runtime);
    if (refusal < 0) {
        log_error("%s is not ours alone to write to (%s); run this as the service's user",
                  invocation->settings.path_runtime, strerror(-refusal));
        return EXIT_FAILURE;
    }
    wait_for_locks(invocation->settings.path_runtime);
    switches_restore(&invocation->settings, false);
    return EXIT_SUCCESS;
}
