/* Questions about open files, for those who must not trust a path. */
#pragma once

#include <stdbool.h>

/* Whether this name, itself and not as a link, still leads to the open file. */
bool is_named(int fd, int directory, const char *name);
/* Returns a descriptor, or -EACCES unless this user owns the directory and no other can write. */
int open_own_directory(const char *path);
