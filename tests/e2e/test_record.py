"""record and trace, on captures and on trees of files."""

import json
import re
import resource
import signal
import subprocess
import time
from datetime import datetime, timezone
from pathlib import Path

import pytest
from harness import ROOT, wait_until
from harness.recordings import Trace, rows_of, total

T860 = f"--replay={ROOT}/demo/t860.capture"
FAST = "--sampling.interval=1ms"
CLOCK = "--metrics=frequency_hertz"


@pytest.fixture
def gpu(fake_root):
    folder = fake_root.add_gpu()
    fake_root.write(f"{folder}/devfreq/ff9a0000.gpu/cur_freq", 400_000_000)
    fake_root.write("/proc/stat", "cpu 0 0 0 0 0 0 0 0\n" + "".join(f"cpu{n} 5 0 0 0 0 0 0 0\n" for n in range(64)))
    return folder


@pytest.fixture
def start(binary, fake_root, gpu, tmp_path):
    started = []

    def start(command, *arguments, **options):
        flags = ["--config.file=", f"--path.runtime={tmp_path}/run", fake_root.flag]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": tmp_path, **options}
        started.append(subprocess.Popen([binary, command, *flags, *arguments], **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def run(start):
    def run(*arguments, status=0, **options):
        process = start(*arguments, **options)
        out, errors = process.communicate(timeout=60)
        assert process.returncode == status, errors
        return out, errors.decode()

    return run


def wait_for_size(path, size):
    wait_until(lambda: path.exists() and path.stat().st_size >= size, f"{size} bytes in {path}")


def test_rows_of_a_replay_hold_what_was_counted_in_them(run):
    out, errors = run("record", T860, "--duration=2s", FAST, "--metrics=default,hwcnt_observed_seconds", "-e", "all")
    rows = rows_of(out)
    assert "the capture was made at 1s" in errors
    assert len(rows) >= 2 and len(rows[0]) > 150
    assert abs((datetime.now(timezone.utc) - datetime.fromisoformat(rows[0]["time"])).total_seconds()) < 60
    before, row = ({name: float(cell) for name, cell in row.items() if name != "time"} for row in rows[:2])
    assert row["interval_seconds"] == pytest.approx(row["monotonic_seconds"] - before["monotonic_seconds"])
    # demo/load starts with ten jobs of 18 ms a second.
    assert row["gpu0.jobs.fragment"] == row["gpu0.hwcnt.frontend.JS0_JOBS"] == 10
    assert row["gpu0.active_cycles"] == pytest.approx(0.18 * row["gpu0.frequency_hertz"], rel=0.1)
    steady_rate = row["gpu0.hwcnt.frontend.MESSAGES_SENT"] / row["gpu0.hwcnt_observed_seconds"]
    assert steady_rate == pytest.approx(1_000_400, rel=0.02)


@pytest.mark.parametrize("name", ["mali_gpu_frequency_hertz", "GPU_Frequency_Hertz", "frequency_hertz"])
def test_a_metric_has_several_spellings(run, name):
    out, _ = run("record", f"--metrics={name}", "--duration=30ms", "--sampling.interval=10ms", "--json")
    row = json.loads(out.splitlines()[0])
    assert list(row.items())[6:] == [("gpu0.frequency_hertz", 400_000_000)]


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        (["record", "--metrics=busy_ration"], 2, "did you mean 'busy_ratio'"),
        (["record", "--metrics=temperature_celsius"], 1, "No thermal zone"),
        (["record", CLOCK, "--no-collector.devfreq"], 1, "the collector devfreq is off"),
        (["record", T860, "-e", "GPU_ACTIV"], 1, "did you mean GPU_ACTIVE"),
        (["record", "--path.rootfs=empty"], 1, "No supported GPU"),
        (["trace"], 1, "mount -t tracefs"),
    ],
)
def test_what_cannot_be_had_fails_before_the_command_starts(run, tmp_path, arguments, status, words):
    (tmp_path / "empty/sys/class").mkdir(parents=True)
    (tmp_path / "out").write_text("precious")
    _, errors = run(*arguments, "-o", "out", "--", "touch", "started", status=status)
    assert words in errors
    assert not (tmp_path / "started").exists()
    assert (tmp_path / "out").read_text() == "precious"


def test_a_missing_sensor_gets_its_own_cure_and_no_other(run):
    _, errors = run("record", T860, "--metrics=power_watts", status=1)
    assert "--sensors.gpu-rail" in errors and "regulator" not in errors


def test_the_command_keeps_its_status_and_stays_out_of_the_rows(run):
    out, errors = run("record", CLOCK, "--", "sh", "-c", "echo hello; exit 7", status=7)
    assert rows_of(out)[0]["gpu0.frequency_hertz"] == "400000000"
    assert errors == "hello\n"


def test_only_the_needed_collectors_run(run):
    out, _ = run("record", "--metrics=frequency_hertz,exporter_collector_up", "--", "true")
    assert [name for name in rows_of(out)[0] if "collector_up" in name] == [
        "exporter_collector_up.gpu",
        "exporter_collector_up.devfreq",
    ]


@pytest.mark.parametrize("text", ["=SUM(A1,A2)", "+1", "-1", '@a"b', "a;=1"])
def test_text_stays_text(run, fake_root, text):
    fake_root.write("/proc/device-tree/model", f"{text}\0")
    flags = ("record", "--metrics=system_info")
    out, _ = run(*flags, "--", "true")
    assert rows_of(out)[0]["system.board"] == (text if text[0] == "a" else f"'{text}")
    assert b',"' in out
    assert json.loads(run(*flags, "--json", "--", "true")[0].splitlines()[0])["system.board"] == text


def test_a_total_that_is_read_rarely_says_what_it_covers(run):
    script = "sed 's/^cpu0 5/cpu0 55/' root/proc/stat >new; cat new 1<>root/proc/stat; sleep 0.3"
    out, _ = run("record", "--metrics=cpu_busy_seconds", "--sampling.interval=20ms", "--", "sh", "-c", script)
    rows = rows_of(out)
    read = [row for row in rows if row["cpu0.busy_seconds"]]
    assert len(read) < len(rows)
    assert total(read, "cpu0.busy_seconds") == 0.5
    for before, row in zip(rows, rows[1:]):
        assert row["carried_cells"] == ("64" if row in read and before not in read else "0")


def test_missed_ticks_are_counted(run):
    script = "kill -STOP $PPID; sleep 0.3; kill -CONT $PPID; sleep 0.05"
    out, errors = run("record", CLOCK, "--sampling.interval=10ms", "--", "sh", "-c", script)
    rows = rows_of(out)
    missed = total(rows, "missed_ticks")
    assert missed >= 28
    assert f"{missed:.0f} ticks were missed" in errors
    assert len(rows) + missed == pytest.approx(total(rows, "interval_seconds") / 0.01, abs=3)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_a_signal_leaves_whole_rows(start, tmp_path, number):
    process = start("record", CLOCK, FAST, "-o", "out")
    wait_for_size(tmp_path / "out", 5000)
    process.send_signal(number)
    assert process.wait(timeout=30) == (-number if number == signal.SIGKILL else 0)
    wait_until(lambda: (tmp_path / "out").read_bytes().endswith(b"\r\n"), "a whole last row")
    assert len(rows_of((tmp_path / "out").read_bytes())) > 30


def limit_files(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def test_a_full_disk_leaves_whole_rows_and_fails(run, tmp_path):
    _, errors = run("record", CLOCK, FAST, "-o", "out", status=1, preexec_fn=limit_files(3000))
    assert "cannot write out: File too large" in errors
    assert 2850 < (tmp_path / "out").stat().st_size <= 3000
    assert rows_of((tmp_path / "out").read_bytes())


@pytest.mark.parametrize("child", [[], ["--", "sleep", "600"]])
def test_a_closed_pipe_ends_it_quietly_with_the_switch_put_back(start, fake_root, gpu, child):
    fake_root.write(f"{gpu}/profiling", 0)
    switch = fake_root / f"{gpu}/profiling"
    process = start("record", "--metrics=frequency_hertz,clients", "--sampling.interval=50ms", *child)
    assert process.stdout.readline().startswith(b"time,")
    assert int(switch.read_text()) != 0
    process.stdout.close()
    assert process.wait(timeout=30) == 0
    assert re.sub(rb".* ticks were missed.*\n", b"", process.stderr.read()) == b""
    assert int(switch.read_text()) == 0


def wake_ups(pid):
    statuses = (path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/status"))
    return max(int(re.search(r"\nvoluntary_ctxt_switches:\s*(\d+)", status)[1]) for status in statuses)


def test_a_reader_that_stalls_costs_rows_but_does_not_delay_sampling(start):
    process = start("record", "--metrics=cpu_busy_seconds", FAST, "--json")
    wait_until(lambda: wake_ups(process.pid) > 3000, "more rows than the queue holds", 120)
    rows = [json.loads(process.stdout.readline())]
    while not rows[-1]["dropped_rows"]:
        rows.append(json.loads(process.stdout.readline()))
        assert len(rows) < 3000
    process.terminate()
    rows += map(json.loads, process.stdout.read().splitlines())
    assert process.wait(timeout=30) == 0

    dropped = total(rows, "dropped_rows")
    assert f"{dropped:.0f} of {len(rows) + dropped:.0f} rows were dropped" in process.stderr.read().decode()


def test_an_output_that_never_moves_can_be_given_up(start):
    process = start("record", "--metrics=cpu_busy_seconds", FAST, "--json")
    wait_until(lambda: wake_ups(process.pid) > 300, "more rows than a pipe holds")
    deadline = time.monotonic() + 30
    while process.poll() is None and time.monotonic() < deadline:
        process.terminate()
        time.sleep(0.1)
    assert process.returncode == 1
    out = process.stdout.read()
    assert out.endswith(b"}\n") and all(map(json.loads, out.splitlines()))


def test_a_trace_of_a_replay_loads_in_a_real_reader(run, tmp_path, read_trace):
    _, errors = run("trace", T860, "--duration=2s", "-e", "GPU_ACTIVE", "-o", "out")
    trace = Trace((tmp_path / "out").read_text())
    assert f"traced {len(trace.runs)} jobs and {len(trace.frames)} frames" in errors
    assert len(trace.runs) == len(trace.waits) >= 10
    assert trace.counter("gpu0.frequency_hertz") == [200e6]
    assert trace.counter("gpu0.hwcnt.frontend.GPU_ACTIVE/s") == trace.counter("gpu0.active_cycles/s") != []
    tracks = read_trace(tmp_path / "out")
    assert tracks["GPU 0 Mali-T860/fragment"] == {"slices": ["kiosk-ui"] * len(trace.runs), "depth": 1}
    assert tracks["Displays/display 0"]["slices"] == ["frame"] * len(trace.frames)


def test_a_trace_loads_after_a_kill(start, tmp_path):
    process = start("trace", T860, "-o", "out")
    wait_until(lambda: (tmp_path / "out").exists() and b'"ph":"X"' in (tmp_path / "out").read_bytes(), "a job")
    wait_until(lambda: (tmp_path / "out").read_bytes().endswith(b"]\n"), "the closing bracket")
    process.kill()
    process.wait()
    # The format lets the bracket be missing, as it is for a moment after each write.
    assert Trace((tmp_path / "out").read_text().removesuffix("]\n") + "]").runs
