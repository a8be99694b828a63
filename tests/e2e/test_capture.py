"""The capture command and --replay, with good and bad files."""

import gzip
import resource
import stat
import subprocess
import time

import pytest
from harness import ROOT, Metrics, wait_until
from harness.captures import OBSERVED, board_totals

FROZEN = ROOT / "tests/captures/version-1.capture"


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=60, **options)


@pytest.fixture
def capture(binary, fake_root, tmp_path):
    """The start of a command that records a board with one GPU."""
    fake_root.add_gpu()
    flags = [fake_root.flag, f"--path.runtime={tmp_path}/run", "--sampling.interval=20ms"]
    return [binary, "capture", *flags]


@pytest.fixture
def output(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out/board.capture"


@pytest.fixture
def replay(binary, tmp_path):
    return lambda path: run(binary, "--once", f"--replay={path}", f"--path.runtime={tmp_path}/run")


def assert_replays(result):
    assert result.returncode == 0, result.stderr
    assert Metrics(result.stdout).value("mali_gpus") == 1


def test_totals_rise_over_loops_without_a_jump(start_exporter):
    exporter = start_exporter(f"--replay={FROZEN}")
    started = time.monotonic()
    before = first = exporter.scrape_until(lambda metrics: OBSERVED in metrics)
    assert first.labels("mali_gpu_info")["replay"] == "true"

    def two_loops_later(metrics):
        nonlocal before
        totals = board_totals(metrics)
        assert all(totals.get(name, value) >= value for name, value in board_totals(before).items())
        before = metrics
        return metrics.value(OBSERVED) > first.value(OBSERVED) + 5.5

    last = exporter.scrape_until(two_loops_later)
    assert last.value(OBSERVED) - first.value(OBSERVED) < time.monotonic() - started + 1


@pytest.mark.parametrize("gpu", ["t860", "g52", "g57", "mali400"])
def test_demo_captures_replay(replay, gpu):
    result = replay(ROOT / f"demo/{gpu}.capture")
    assert_replays(result)
    assert set(Metrics(result.stdout).by("mali_exporter_collector_up", "collector").values()) == {1}


def test_replaces_a_file_with_a_private_one(capture, output, replay):
    output.write_text("old")
    assert run(*capture, "--duration=100ms", "-o", output).returncode == 0
    assert stat.S_IMODE(output.stat().st_mode) == 0o600
    assert list(output.parent.iterdir()) == [output]
    assert_replays(replay(output))


def test_exits_with_the_status_of_its_program(capture, output, replay):
    assert run(*capture, "-o", output, "--", "sh", "-c", "sleep 0.1; exit 3").returncode == 3
    assert_replays(replay(output))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--sampling.interval=1m", "--", "/no/such/program"], "cannot run"),
        (["--path.rootfs=/no/such/folder"], "No such file"),
        (["--duration=1s", "--", "true"], "not both"),
        ([f"--replay={FROZEN}"], "takes no --replay"),
    ],
)
def test_a_failed_start_keeps_the_old_file(capture, output, flags, message):
    output.write_text("old")
    result = run(*capture, "-o", output, *flags)
    assert result.returncode != 0
    assert message in result.stderr
    assert output.read_text() == "old"
    assert list(output.parent.iterdir()) == [output]


def test_a_killed_capture_replays(capture, output, replay):
    with subprocess.Popen([*capture, "-o", output]) as process:
        try:
            wait_until(output.exists, "the capture")
        finally:
            process.kill()
    result = replay(output)
    assert_replays(result)
    assert "cut short" in result.stderr


def test_a_full_disk_is_an_error(capture):
    result = run(*capture, "--duration=100ms", "--output=/dev/full")
    assert result.returncode == 1
    assert "No space left on device" in result.stderr


def test_a_write_that_fails_later_ends_the_capture(capture, output, replay):
    assert run(*capture, "--duration=100ms", "-o", output).returncode == 0
    limit = output.stat().st_size + 500
    output.unlink()
    result = run(
        *capture,
        *("-o", output),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert result.returncode == 1
    assert "File too large" in result.stderr
    assert_replays(replay(output))


def flipped(data):
    return data[:2000] + bytes([data[2000] ^ 0x10]) + data[2001:]


def bomb(data):
    return data + gzip.compress(bytes(1 << 20)) * 4096


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: b"", "is not a capture"),
        (lambda data: gzip.compress(b"mali_gpus 1\n" * 9), "is not a capture"),
        (lambda data: gzip.compress(b"mali-capture\2\0\0\0"), "newer than this mali-exporter"),
        (lambda data: data[:600], "before its first whole interval"),
        (flipped, "is damaged"),
        (bomb, "more than 256 MiB"),
    ],
)
def test_bad_captures_are_refused(replay, output, spoil, message):
    output.write_bytes(spoil(FROZEN.read_bytes()))
    result = replay(output)
    assert result.returncode == 1
    assert f"cannot replay {output}" in result.stderr
    assert message in result.stderr


def test_an_unpacked_capture_replays(replay, output):
    output.write_bytes(gzip.decompress(FROZEN.read_bytes()))
    assert_replays(replay(output))
