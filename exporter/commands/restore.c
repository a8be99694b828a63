/* For service managers: what a killed process could not do for itself. */
#include <stdlib.h>
#include <string.h>

#include "collectors/switches.h"
#include "common/log.h"
#include "exporter/commands/commands.h"
#include "exporter/service/runtime_directory.h"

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
    switches_restore(&invocation->settings, false);
    return EXIT_SUCCESS;
}
