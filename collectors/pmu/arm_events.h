/* The events that the Arm architecture defines, under the names that the kernel gives them. */
#pragma once

/* Ends with NULL. */
extern const char *const arm_event_names[];

/* For kernels that list no events: the number of one that ARMv7 and ARMv8 share, or -ENOENT. */
int arm_event_number(const char *name);
