#pragma once

#include "tests/unit/support/rig.h"

/* Answers a call from the rig's files. */
ssize_t rig_files_call(struct rig *rig, struct kernel_call *call);
