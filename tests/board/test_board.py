"""The virtual board itself, and the harness around it."""

import pytest


@pytest.mark.long
def test_a_kernel_warning_fails_a_test(board):
    with pytest.raises(AssertionError, match="kernel complained"):
        board.run("echo '<4>WARNING: planted' >/dev/kmsg; sleep 1", exporter=False)


@pytest.mark.long
def test_a_failing_command_fails_a_test(board):
    with pytest.raises(AssertionError, match="ended with 1"):
        board.run("false\necho unreachable", exporter=False)
