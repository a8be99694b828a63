/* Names the processes that use the GPU. */
#pragma once

#include "collectors/kernel/kernel.h"
#include "collectors/report.h"

/* The process that a pid or thread id belongs to; -ESRCH if it is gone. Call it once for each. */
int process_identify(struct kernel *kernel, int pid, struct process *process);
/* Brings its name and CPU time up to date; -ESRCH if it is gone or the pid was used again. */
int process_refresh(struct kernel *kernel, struct process *process);

/* The pid alone, or -ESRCH. */
int process_of_thread(struct kernel *kernel, int pid);
/* Launchers move a process to its unit after it has started, so look again now and then. */
void process_read_service(struct kernel *kernel, struct process *process);

/* Our own pid as /proc knows it, or 0. */
int process_own_pid(struct kernel *kernel);
/* Whether a pid namespace or hidepid keeps some of the kernel's processes from us. */
bool process_is_confined(struct kernel *kernel);

#define PROCESS_STAT_SIZE 1280
/* Takes the name, start and CPU time from the text of /proc/PID/stat, or gives -EBADMSG. */
int process_parse_stat(const char *text, struct process *process);
