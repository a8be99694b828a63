"""Faults of files and processes, on a tree of files: a Mali-400 that is always busy."""

import contextlib
import fcntl
import os
import resource
import shutil
import signal
import socket
import time
from pathlib import Path

import pytest

from harness import wait_until
from harness.faults import reasons, surviving

from .test_utgard import DEBUGFS, DEVICE, SWITCHES, root, selection  # noqa: F401

TEMPERATURE = "/sys/class/thermal/thermal_zone0/temp"
CLOCK = f"{DEVICE}/devfreq/fd4b0000.gpu/cur_freq"
NODE_NUMBER = f"{DEVICE}/misc/mali/dev"
STATE = f"{DEBUGFS}/state_dump"
OFF = ["-1", "-1"]
KNOWN = {
    "mali_gpus": (1, 1),
    "mali_gpu_busy_ratio": (0.999, 1),
    "mali_gpu_temperature_celsius": (58, 58),
    "mali_gpu_frequency_hertz": (420e6, 420e6),
}


@pytest.fixture
def tree(root):  # noqa: F811
    root.write(CLOCK, 420_000_000)
    root.write_all(os.path.dirname(TEMPERATURE), {"type": "gpu-thermal\n", "temp": 58000})
    return root


@pytest.fixture
def start(start_exporter, tree):
    def start(*flags, steady=True, **options):
        quick = ["--sampling.interval=50ms", "--sampling.window=500ms", "--sampling.peak-window=500ms"]
        exporter = start_exporter(tree.flag, *quick, *flags, **options)
        if steady:
            exporter.scrape_until(lambda metrics: metrics.names >= set(KNOWN))
            wait_until(lambda: "-1" not in selection(tree), "the switches to be set")
        return exporter

    return start


def wait_for_reasons(scrapes, wanted):
    wait_until(lambda: set().union(*(reasons(s.metrics) for s in scrapes if s.metrics)) >= set(wanted), str(wanted))


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


@contextlib.contextmanager
def blocking(path):
    """Opening the file does not return until the block is left."""
    saved, pipe = path.with_name("saved"), path.with_name("pipe")
    os.link(path, saved)
    os.mkfifo(pipe)
    os.link(pipe, path.with_name("new"))
    path.with_name("new").rename(path)
    yield
    saved.rename(path)
    os.close(os.open(pipe, os.O_RDWR))


@pytest.mark.parametrize("content", [b"", b"4\0\xff0 -- \x1b[2J" * 600], ids=["empty", "garbled"])
def test_files_that_make_no_sense(start, tree, content):
    exporter = start()
    good = {name: (tree / name).read_bytes() for name in (TEMPERATURE, CLOCK, STATE)}
    told = ["sensors: bad_data", "devfreq: bad_data", "jobs: bad_data"]

    def write_all(contents):
        """A real attribute is never seen half written."""
        os.kill(exporter.pid, signal.SIGSTOP)
        os.waitpid(exporter.pid, os.WUNTRACED)
        for name, text in contents.items():
            tree.write(name, text)
        os.kill(exporter.pid, signal.SIGCONT)

    with surviving(exporter, KNOWN, told) as scrapes:
        write_all(dict.fromkeys(good, content))
        wait_for_reasons(scrapes, told)
        write_all(good)


def test_discovery_blocks_at_the_start_and_then_returns(start, tree):
    with contextlib.ExitStack() as fault:
        fault.enter_context(blocking(tree / NODE_NUMBER))
        exporter = start(steady=False)
        assert "mali_gpus" not in exporter.scrape()
        with surviving(exporter, KNOWN, ["gpu: stuck"]) as scrapes:
            wait_for_reasons(scrapes, ["gpu: stuck"])
            fault.close()


def test_a_switch_that_blocks_holds_up_neither_the_start_nor_the_stop(start, tree):
    crashed = start()
    crashed.process.kill()
    crashed.process.wait()
    runtime = f"--path.runtime={crashed.runtime}"
    with blocking(tree / SWITCHES[0]):
        exporter = start(runtime, steady=False)
        assert exporter.scrape().value("mali_gpu_temperature_celsius") == 58
        assert exporter.stop() == 0
    assert start(runtime).stop() == 0
    assert selection(tree) == OFF


def test_no_descriptors_left(start):
    exporter = start()
    limits = resource.prlimit(exporter.pid, resource.RLIMIT_NOFILE)
    (child,) = exporter.children()
    with surviving(exporter, KNOWN, ["hwcnt: no_resources"]) as scrapes:
        resource.prlimit(exporter.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
        wait_for_reasons(scrapes, ["hwcnt: no_resources"])
        os.kill(child, signal.SIGKILL)
        wait_until(lambda: "cannot start the HTTP process" in exporter.log, "the refusal")
        wait_until(lambda: state_of(f"{exporter.pid}/task/{exporter.pid}")[0] == "S", "the main thread to rest")
        resource.prlimit(exporter.pid, resource.RLIMIT_NOFILE, limits)


def test_a_start_with_too_few_descriptors_loses_nothing_for_good(start):
    whole = start()
    wanted, needed = whole.scrape(), len(os.listdir(f"/proc/{whole.pid}/fd"))
    whole.stop()
    exporter = start(steady=False, wait=False, prefix=["prlimit", f"--nofile={needed - 2}:1024"])
    wait_until(lambda: "Too many open files" in exporter.log or "no_resources" in exporter.log, "the complaint")
    resource.prlimit(exporter.pid, resource.RLIMIT_NOFILE, (1024, 1024))
    exporter.wait_ready("/-/healthy")
    exporter.scrape_until(lambda m: m.names >= wanted.names and "no_resources" not in m.text)


def test_no_memory_left(start, tree):
    exporter = start()
    (child,) = exporter.children()
    limits = resource.prlimit(exporter.pid, resource.RLIMIT_DATA)
    with surviving(exporter, KNOWN) as scrapes:
        resource.prlimit(exporter.pid, resource.RLIMIT_DATA, (4096, limits[1]))
        # A collector that starts again needs memory, and so does a new HTTP process.
        tree.write(TEMPERATURE, "")
        wait_for_reasons(scrapes, ["sensors: bad_data"])
        tree.write(TEMPERATURE, 58000)
        os.kill(child, signal.SIGKILL)
        wait_until(lambda: exporter.log.count("HTTP process") > 1, "the next one to fail")
        time.sleep(1.2)
        resource.prlimit(exporter.pid, resource.RLIMIT_DATA, limits)
    assert exporter.log.count("starting another") <= 2


def test_the_runtime_directory_is_deleted(start, tree):
    exporter = start()
    (child,) = exporter.children()
    with surviving(exporter, KNOWN):
        shutil.rmtree(exporter.runtime, ignore_errors=True)
        os.kill(child, signal.SIGKILL)
        wait_until(lambda: (exporter.runtime / "metrics").exists(), "a new snapshot")
    assert exporter.stop() == 0
    assert selection(tree) == OFF


def test_a_runtime_directory_that_was_swapped_is_not_trusted(start, tree):
    exporter = start()
    exporter.runtime.rename(exporter.runtime.with_name("moved"))
    exporter.runtime.mkdir()
    exporter.runtime.chmod(0o777)
    # This makes the collector start again, and look for the directory.
    tree.write(SWITCHES[0].replace("_src", "_val"), "")
    exporter.scrape_until(lambda m: "hwcnt: bad_data" in reasons(m))
    tree.write(SWITCHES[0].replace("_src", "_val"), 0)
    exporter.scrape_until(lambda m: "hwcnt: bad_data" not in reasons(m))
    assert exporter.stop() == 0
    assert list(exporter.runtime.iterdir()) == []
    assert selection(tree) == OFF


def test_private_directories_of_killed_services_are_cleared_and_their_switches_put_back(start, tree):
    def private_directory(exporter):
        return Path(exporter.log.partition("; using ")[2].split()[0])

    flag = "--path.runtime=/proc/none"
    bystander = start(flag, "--no-collector.hwcnt", steady=False)
    killed = start(flag)
    killed.process.kill()
    killed.process.wait()
    assert private_directory(killed).exists()
    start(flag, "--no-collector.hwcnt", steady=False)
    assert selection(tree) == OFF
    assert not private_directory(killed).exists()
    assert (private_directory(bystander) / "metrics").exists()


def test_a_stopped_http_process_is_replaced(start):
    exporter = start("--sampling.peak-window=2s")
    (child,) = exporter.children()
    with surviving(exporter, KNOWN, ["exporter: http_replaced"]) as scrapes:
        os.kill(child, signal.SIGSTOP)
        wait_for_reasons(scrapes, ["exporter: http_replaced"])


def test_a_storm_of_sighup(start, tree):
    exporter = start()
    began = time.monotonic()

    def storm(seconds):
        until = time.monotonic() + seconds
        while time.monotonic() < until and exporter.process.poll() is None:
            exporter.process.send_signal(signal.SIGHUP)
            time.sleep(0.0002)

    with surviving(exporter, KNOWN) as scrapes:
        storm(1)
    assert sum(bool(scrape.metrics) for scrape in scrapes) > len(scrapes) / 2
    assert 1 <= exporter.log.count("reloaded") <= time.monotonic() - began + 1
    exporter.process.terminate()
    storm(20)
    assert exporter.process.poll() == 0
    assert selection(tree) == OFF


def test_closed_standard_streams_are_not_taken_by_other_files(start, tree):
    exporter = start(prefix=["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh"])
    assert {os.readlink(f"/proc/{exporter.pid}/fd/{fd}") for fd in range(3)} == {"/dev/null"}
    assert exporter.stop() == 0
    assert selection(tree) == OFF


@pytest.mark.parametrize("kind", ["pipe", "socket"])
def test_a_log_reader_that_stalls(start, tree, kind):
    reader, writer = os.pipe() if kind == "pipe" else (end.detach() for end in socket.socketpair())
    with open(reader, "rb", buffering=0) as log, open(writer, "wb", buffering=0):
        os.set_blocking(writer, False)
        with contextlib.suppress(BlockingIOError):
            while os.write(writer, b"\n" * 4096):
                pass
        os.set_blocking(writer, True)
        exporter = start(stderr=writer)
        with surviving(exporter, KNOWN) as scrapes:
            tree.write(TEMPERATURE, "")
            wait_for_reasons(scrapes, ["sensors: bad_data"])
            tree.write(TEMPERATURE, 58000)
        if kind == "pipe":
            os.set_blocking(reader, False)
            text = bytearray()
            wait_until(lambda: text.extend(log.read(1 << 20) or b"") or b"sensors: bad_data" in text, "the message")
        assert exporter.stop() == 0


def test_locks_on_what_others_can_open_change_nothing(start, tree, tmp_path):
    runtime = tmp_path / "run"
    runtime.mkdir(0o755)
    with contextlib.ExitStack() as held:
        for path in (runtime, *(tree / name for name in (*SWITCHES, CLOCK))):
            fd = os.open(path, os.O_RDONLY)
            held.callback(os.close, fd)
            fcntl.flock(fd, fcntl.LOCK_EX)
        exporter = start(f"--path.runtime={runtime}")
        assert [path for path in runtime.iterdir() if path.stat().st_mode & 0o077] == []
        assert exporter.stop() == 0
    assert selection(tree) == OFF
