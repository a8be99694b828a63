/* Records a few seconds of each simulated board, as seeds for the targets that replay. */
#include "collectors/kernel/capture.h"
#include "common/text.h"
#include "tests/unit/support/whole_board.h"

static int record(enum board_kind kind, const char *folder)
{
    struct whole_board *board = board_new(kind);
    struct rig *rig = board->rig;
    struct kernel *kernel = &rig->kernel;
    struct recorder *recorder = NULL;
    char path[KERNEL_PATH_SIZE];

    REQUIRE(text_format(path, sizeof(path), "%s/%s.capture", folder, board_names[kind]));
    rig->settings.sampling_interval = 500 * MILLISECOND;
    rig->settings.hwcnt_hold = HOLD_ALWAYS;
    board->period_ns = 100 * MILLISECOND;
    board->job_ns = 30 * MILLISECOND;
    board->polls = true;
    REQUIRE(recorder_new(path, &rig->settings, &kernel, &recorder) == 0);
    board_log_reset(board);
    board_start(board, kernel);
    board_run(board, 2 * SECOND);
    int result = recorder_finish(recorder, true);
    board_free(board);
    return result;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    for (enum board_kind kind = 0; kind < BOARD_KINDS; kind++)
        REQUIRE(record(kind, argv[1]) == 0);
    return 0;
}
