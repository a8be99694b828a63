/* The system calls that the HTTP process is left with. */
#pragma once

#include <stdbool.h>

/* From here on any other call fails. A build without libseccomp does nothing. */
int syscalls_confine(bool tls);
