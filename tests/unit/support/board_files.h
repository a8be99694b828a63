/* The whole board's files. */
#pragma once

#include "tests/unit/support/whole_board.h"

void board_lay_out_files(struct whole_board *board);
/* Answers a call from the rig's files, and fills in those that follow the clock. */
ssize_t board_files_call(struct whole_board *board, struct kernel_call *call);
