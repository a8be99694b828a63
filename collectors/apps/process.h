/* Names the processes that use the GPU. */
#pragma once

#include "collectors/kernel/kernel.h"
#include "collectors/report.h"

/* The process that a pid or thread id belongs to; -ESRCH if it is gone. Call it once for each. */
int process_identify(struct kernel *kernel, int pid, struct process *process);
/* Brings its name and CPU time up to date; -ESRCH if it is gone or the pid was used again. */
int process_refresh(struct kernel *kernel, struct process *process);
