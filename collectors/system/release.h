#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The name of the release in an os-release file. False if it has none. */
bool release_from_os_release(const char *text, char *release, size_t size);
/* The same for a file of the user's, which may instead hold the name alone on its first line. */
bool release_from_any_file(const char *text, char *release, size_t size);
