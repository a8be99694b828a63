/* From the command line and the configuration file to settings. */
#pragma once

#include "exporter/config/help.h"
#include "exporter/config/options.h"

#define DEFAULT_CONFIG_FILE "/etc/mali-exporter.conf"

struct invocation {
    struct settings settings;
    const char *command; /* the first word that is no flag, or NULL for the service */
    char **child;        /* what follows "--", or NULL */
    bool help, version;
    bool flagged[OPTION_COUNT]; /* it is on the command line */
    enum help_format help_format;
};

/* Defaults, then the file, then flags. On failure `error` has the whole message for the user. */
int config_load(int argc, char **argv, struct invocation *invocation, char *error, size_t size);
