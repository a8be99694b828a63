#pragma once

#include <stddef.h>

/*
 * The systemd unit or container that the text of /proc/PID/cgroup names, without the parts that
 * differ from one start or user to the next. Empty if it names none.
 */
void cgroup_service(const char *text, char *service, size_t size);
