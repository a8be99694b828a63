"""Textfile mode, through the real node_exporter."""

import os
import re
import subprocess
import time

import pytest

from harness import ROOT, Metrics, Server, free_port, wait_until

REPLAY = "--replay=demo/t860.capture"
STAMP = "mali_exporter_sample_timestamp_seconds"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "textfiles").mkdir()
    return tmp_path / "textfiles"


@pytest.fixture
def start_writer(binary, folder, tmp_path):
    processes = []

    def start(*flags):
        command = [binary, f"--path.runtime={tmp_path / 'run'}", f"--textfile.directory={folder}", *flags]
        processes.append(subprocess.Popen(command, umask=0o077))
        wait_until(lambda: not (folder / "mali-exporter.prom").is_symlink() and list(folder.glob("*.prom")), "the file")
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def node(folder, tmp_path, unpack):
    program = unpack("bookworm", "prometheus-node-exporter") / "usr/bin/prometheus-node-exporter"
    port = free_port()
    flags = ["--collector.disable-defaults", "--collector.time", "--collector.textfile"]
    flags += [f"--collector.textfile.directory={folder}", f"--web.listen-address=127.0.0.1:{port}"]
    server = Server([program, *flags], tmp_path / "node.log", port)
    try:
        server.wait_ready("/metrics")
        yield server
    finally:
        server.stop()


def test_node_exporter_serves_it_until_we_stop(start_writer, folder, node):
    writer = start_writer(REPLAY, "--textfile.interval=1s")
    wait_until(lambda: "mali_gpu_busy_ratio{" in node.get("/metrics").text, "the busy ratio")
    metrics = Metrics(node.get("/metrics").text)
    assert metrics.value("node_textfile_scrape_error") == 0
    assert metrics.value(STAMP) == pytest.approx(time.time(), abs=20)
    assert "level=error" not in node.log
    assert (folder / "mali-exporter.prom").stat().st_mode & 0o777 == 0o644
    assert "mali_gpus" in metrics and "process_threads" not in (folder / "mali-exporter.prom").read_text()

    writer.terminate()
    assert writer.wait(30) == 0
    assert list(folder.iterdir()) == []
    assert "mali_" not in node.get("/metrics").text


@pytest.mark.long
def test_the_documented_query_finds_the_file_of_a_killed_exporter(start_writer, node, start_prometheus):
    (query,) = re.findall(f"^    (node_time_seconds .*{STAMP}.*)", (ROOT / "docs/fleet.md").read_text(), re.M)
    writer = start_writer(REPLAY)
    prometheus = start_prometheus(node.address)
    assert prometheus.value("mali_gpus") == 1
    assert prometheus.query(query) == []

    writer.kill()
    assert prometheus.value(query, timeout=120) > 60
    assert prometheus.value("mali_gpus") == prometheus.value("up") == 1


def test_it_opens_no_port(start_writer, fake_root):
    writer = start_writer(fake_root.flag)
    ours = {os.readlink(entry.path) for entry in os.scandir(f"/proc/{writer.pid}/fd")}
    tcp = [line.split() for name in ("tcp", "tcp6") for line in open(f"/proc/net/{name}").readlines()[1:]]
    assert any(target.startswith("socket:") for target in ours)
    assert not ours & {f"socket:[{fields[9]}]" for fields in tcp}


def test_a_reader_never_sees_half_a_file(start_writer, folder, fake_root):
    start_writer(fake_root.flag, "--sampling.interval=10ms", "--textfile.interval=10ms")
    stamps = set()

    def read_whole_file():
        metrics = Metrics((folder / "mali-exporter.prom").read_text())
        assert metrics.text.endswith("\n") and "mali_exporter_collector_duration_seconds" in metrics
        stamps.add(metrics.value(STAMP))
        return len(stamps) >= 20

    wait_until(read_whole_file, "twenty files")


def test_links_in_the_directory_are_not_followed(start_writer, folder, fake_root, tmp_path):
    precious = tmp_path / "precious"
    precious.write_text("untouched")
    for name in ("mali-exporter.prom", "mali-exporter.prom.new"):
        (folder / name).symlink_to(precious)
    start_writer(fake_root.flag)
    assert precious.read_text() == "untouched"


def test_a_missing_directory_stops_the_start(binary, fake_root, tmp_path):
    flags = [fake_root.flag, f"--path.runtime={tmp_path / 'run'}", f"--textfile.directory={tmp_path / 'none'}"]
    result = subprocess.run([binary, *flags], capture_output=True, text=True, timeout=30)
    assert result.returncode == 1
    assert "--textfile.directory" in result.stderr and "No such file" in result.stderr
