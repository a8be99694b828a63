/* The directory for the snapshot and the old values of switches. Only we may write to it. */
#pragma once

#include <stdbool.h>

/* It starts zeroed. */
struct runtime_directory {
    bool is_open, is_temporary;
    int fd;
    int refusal; /* why a private one had to be made */
    char path[256];
};

/* Makes it if need be. If it is not ours alone, a private one is made instead. Logs a failure. */
int runtime_directory_open(struct runtime_directory *directory, const char *path);
/* -EBUSY if another service has it. The claim ends with this process. */
int runtime_directory_claim(const struct runtime_directory *directory);
void runtime_directory_close(struct runtime_directory *directory);
