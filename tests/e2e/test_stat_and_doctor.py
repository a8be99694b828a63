"""stat and doctor on a replay."""

import json
import os
import subprocess

import pytest

REPLAY = "--replay=demo/t860.capture"


@pytest.fixture
def run(binary, tmp_path):
    def run(command, *arguments):
        flags = [f"--path.runtime={tmp_path / 'run'}", *arguments]
        return subprocess.run([binary, command, *flags], capture_output=True, text=True, timeout=60)

    return run


def test_stat_derives_its_figures_from_its_totals(run):
    report = json.loads(run("stat", REPLAY, "--duration=3s", "--json", "-e", "GPU_ACTIVE").stdout)
    (gpu,) = report["gpus"]
    assert gpu["counters"] == {"GPU_ACTIVE": gpu["active_cycles"]} and gpu["active_cycles"] > 0
    assert gpu["primitives"] == gpu["primitives_culled"] + gpu["primitives_visible"]
    assert gpu["culled_ratio"] == pytest.approx(gpu["primitives_culled"] / gpu["primitives"])
    assert gpu["read_bytes_per_second"] == pytest.approx(gpu["read_bytes"] / gpu["counted_seconds"], rel=1e-3)
    assert gpu["energy_joules"] is None


@pytest.mark.parametrize("script, status", [("echo out; exit 7", 7), ("echo out; kill -TERM $$", 143)])
def test_stat_leaves_the_program_its_output_and_status(run, script, status):
    result = run("stat", REPLAY, "--", "sh", "-c", script)
    assert (result.returncode, result.stdout) == (status, "out\n")
    assert "system-wide" in result.stderr


def test_stat_keeps_its_json_apart_from_the_programs_output(run):
    result = run("stat", REPLAY, "--json", "--", "echo", "out")
    assert json.loads(result.stdout)["exit_status"] == 0
    assert result.stderr == "out\n"


def test_stat_reports_a_program_that_is_not_there(run):
    result = run("stat", REPLAY, "--", "no-such-program")
    assert result.returncode == 127
    assert "no-such-program" in result.stderr and "elapsed" not in result.stderr


def test_an_unknown_counter_fails_before_the_program_starts_or_a_file_is_lost(run, tmp_path):
    (tmp_path / "old").write_text("kept")
    result = run("stat", REPLAY, "-e", "JS0_JOB", "-o", tmp_path / "old", "--", "touch", tmp_path / "ran")
    assert result.returncode == 1 and "did you mean JS0_JOBS" in result.stderr
    assert not (tmp_path / "ran").exists()
    assert (tmp_path / "old").read_text() == "kept"


def test_listing_refuses_a_program(run):
    result = run("stat", REPLAY, "--list", "--", "true")
    assert result.returncode == 2 and "--list runs no program" in result.stderr


def test_every_listed_counter_can_be_counted(run):
    listed = json.loads(run("stat", REPLAY, "--list", "--json").stdout)
    assert {"name": "GPU_ACTIVE", "unit": "cycles"}.items() <= next(c for c in listed if "GPU_A" in c["name"]).items()
    counted = json.loads(run("stat", REPLAY, "--duration=1s", "--json", "-e", "all").stdout)["gpus"][0]["counters"]
    assert sorted(counted) == sorted(counter["name"] for counter in listed)


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_planted_link_does_not_steer_the_output(run, tmp_path, link):
    if link is os.symlink and os.geteuid() != 0:
        pytest.skip("only root can give a link to another user")
    (tmp_path / "precious").write_text("kept")
    link(tmp_path / "precious", tmp_path / "out")
    if link is os.symlink:
        os.lchown(tmp_path / "out", 65534, 65534)
    assert run("stat", REPLAY, "--list", "-o", tmp_path / "out").returncode == 1
    assert (tmp_path / "precious").read_text() == "kept"


def test_doctor_fits_a_terminal_and_names_what_it_found(run):
    result = run("doctor", REPLAY, "--no-collector.pmu")
    lines = result.stdout.splitlines()
    assert (result.returncode, result.stderr) == (0, "")
    assert max(map(len, lines)) <= 80
    assert "GPU 0          Mali-T860 MP4 at ff9a0000.gpu" in lines
    assert "Busy time      working, from jobs" in lines
    assert "CPU counters   off, --collector.pmu turns it on" in lines


def test_doctor_lets_no_escape_sequence_through(run, fake_root):
    fake_root.add_gpu(device="gpu\x1b[2J")
    assert "gpu?[2J" in run("doctor", fake_root.flag).stdout
