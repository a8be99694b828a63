/* Where a command writes. */
#pragma once

#include <stdio.h>

/*
 * The file of --output, emptied, or standard output for "" and "-". Call it only when nothing else
 * can stop the command. Logs why it fails, and then returns NULL.
 */
FILE *output_open(const char *path);
/* Logs it if anything could not be written. */
int output_close(FILE *out, const char *path);
