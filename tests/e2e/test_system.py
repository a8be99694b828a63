"""The system collector on real files, and the check of pmu.events at the start."""

import subprocess

import pytest
from harness import Metrics


def once(binary, *flags):
    command = [binary, "--once", "--sampling.interval=10ms", *flags]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)


@pytest.mark.parametrize(("encoding", "release"), [("utf-8-sig", 'kiosk "7"'), ("utf-16", None)])
def test_identity_from_files_as_they_are_saved(binary, fake_root, encoding, release):
    fake_root.write("sys/firmware/devicetree/base/model", b"Radxa ROCK 5B\0")
    fake_root.write("etc/version", 'kiosk "7"\r\n'.encode(encoding))
    metrics = Metrics(once(binary, fake_root.flag, "--system.release-file=/etc/version").stdout)
    labels = metrics.labels("mali_system_info")
    assert (labels["board"], labels.get("release")) == ("Radxa ROCK 5B", release)
    problem = metrics.get("mali_exporter_collector_problem", collector="system", reason="bad_data")
    assert problem == (None if release else 1)


def test_a_misspelt_event_stops_the_start(binary, tmp_path):
    config = tmp_path / "exporter.conf"
    config.write_text("[pmu]\nevents = inst_retired, stall_bakend\n")
    result = once(binary, f"--config.file={config}")
    assert result.returncode != 0
    assert f"{config}:2" in result.stderr and "did you mean stall_backend?" in result.stderr
