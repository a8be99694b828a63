/* The configuration file. */
#pragma once

#include "exporter/config/options.h"

#define CONFIG_FILE_LIMIT ((size_t)256 * 1024)

struct config_file {
    const char *path;
    struct settings settings;    /* the defaults, and over them what the file says */
    unsigned line[OPTION_COUNT]; /* where it sets each option; 0 if it does not */
    char error[768];             /* on failure, the whole message */
};

/* Both take `file` zeroed but for its path. */
int config_file_read(struct config_file *file);
int config_file_parse(struct config_file *file, const char *bytes, size_t size);
