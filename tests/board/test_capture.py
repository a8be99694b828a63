"""A capture from the board replays on the host with the totals that the board had."""

import re
import struct

import pytest
from harness import Metrics
from harness.captures import answers, assert_replays_to

SCRIPT = """
    pin_clock 800000000
    printf '#!/bin/sh\\nsleep "$1"\\n' >/tmp/bystander
    chmod +x /tmp/bystander
    cp "$(command -v gpu-load)" /tmp/viewer
    /tmp/bystander 60 &
    mali-exporter capture --sampling.interval=250ms --hwcnt.raw=all --print-metrics \
        --output=board.capture \
        -- sh -c 'sleep 0.8; exec /tmp/viewer -d 25 -t 1.0000 -w 0.5 >/dev/null' >live.prom
    kill $!
"""


# Without debugfs, the GPU's users are found by a search of all processes.
@pytest.mark.parametrize(
    ("arch", "setup"), [("arm64", ""), ("armhf", "umount -l /sys/kernel/debug")], ids=["64", "32"]
)
def test_replay_on_the_host(board, start_exporter, arch, setup):
    guest = board.run(setup + SCRIPT, arch=arch)
    capture = guest.folder / "board.capture"
    live = Metrics(guest.text("live.prom"))
    assert live.value("mali_gpu_active_cycles_total") == pytest.approx(200e6, abs=10)
    assert_replays_to(start_exporter(f"--replay={capture}", "--hwcnt.raw=all"), live)

    recorded = list(answers(capture))
    everything = b"".join(question.encode() + content for question, content in recorded)
    assert b"viewer" in everything
    assert b"bystander" not in everything
    assert b"1.0000" not in everything
    rings = b"".join(content for question, content in recorded if question.startswith("ring "))
    assert rings, "no tracepoint was recorded"
    if arch == "arm64":
        words = [word for (word,) in struct.iter_unpack("<Q", rings)]
        assert not [hex(word) for word in words if re.fullmatch("ffff(00|80).*", f"{word:016x}")]
