"""Utgard's counter switches as real files: the service puts them back, even after a crash."""

import os
import signal

import pytest

from harness import wait_until

DEBUGFS = "/sys/kernel/debug/mali"
DEVICE = "/sys/devices/platform/fd4b0000.gpu"
SWITCHES = [f"{DEBUGFS}/l2/l20/counter_src{counter}" for counter in (0, 1)]
WORKING = "GP group is in state IDLE\nPhysical PP groups in WORKING state (count = 2):\n\n"


@pytest.fixture
def root(fake_root):
    fake_root.write(f"{DEVICE}/misc/mali/dev", "10:58\n")
    fake_root.link(f"{DEVICE}/misc/mali/device", DEVICE)
    fake_root.link("/sys/class/misc/mali", f"{DEVICE}/misc/mali")
    fake_root.write_all(DEBUGFS, {"version": "Mali-400 MP\n", "pp/num_cores_total": 2, "utilization_gp_pp": 0})
    fake_root.write(f"{DEBUGFS}/state_dump", WORKING)
    for switch in SWITCHES:
        fake_root.write(switch, -1)
        fake_root.write(switch.replace("_src", "_val"), 0)
    return fake_root


def selection(root):
    return [(root / switch).read_text().strip() for switch in SWITCHES]


def start_counting(start_exporter, root, *flags):
    exporter = start_exporter(root.flag, "--sampling.interval=100ms", *flags)
    wait_until(lambda: selection(root) in (["10", "11"], ["20", "21"]), "a selection", 30)
    return exporter


def test_a_working_gpu_is_busy_and_exit_puts_the_switches_back(start_exporter, root):
    exporter = start_counting(start_exporter, root)
    metrics = exporter.scrape_until(lambda metrics: metrics.get("mali_gpu_busy_ratio"))
    assert metrics.value("mali_gpu_busy_ratio") == pytest.approx(1)
    assert metrics.value("mali_gpu_engine_busy_ratio", engine="vertex") == 0
    assert metrics.labels("mali_gpu_info")["driver"] == "utgard"
    exporter.stop()
    assert selection(root) == ["-1", "-1"]


def test_the_next_run_undoes_what_a_crash_left(start_exporter, root):
    crashed = start_counting(start_exporter, root)
    os.kill(crashed.pid, signal.SIGKILL)
    crashed.process.wait()
    assert selection(root) != ["-1", "-1"]
    start_exporter(root.flag, f"--path.runtime={crashed.runtime}", "--no-collector.hwcnt").stop()
    assert selection(root) == ["-1", "-1"]
