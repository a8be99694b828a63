/* The directory for the snapshot and the old values of switches. Only we may write to it. */
#pragma once

#include <stdbool.h>

#include "exporter/config/settings.h"

/* It starts zeroed. */
struct runtime_directory {
    bool is_open, is_temporary, is_claimed;
    int fd, lock;
    int refusal; /* why a private one had to be made */
    char path[256];
};

/* Makes it if need be. If it is not ours alone, a private one is made instead. Logs a failure. */
int runtime_directory_open(struct runtime_directory *directory, const char *path);
int runtime_directory_open_private(struct runtime_directory *directory);
/* Makes it again if it was deleted. -EBUSY if another service has it. */
int runtime_directory_claim(struct runtime_directory *directory);
/* False once the directory, or our claim to it, has been deleted. */
bool runtime_directory_is_ours(const struct runtime_directory *directory);
void runtime_directory_close(struct runtime_directory *directory);

/* Puts back the switches of this user's killed processes, and removes their private directories. */
void runtime_directories_clear_abandoned(const struct settings *settings);
