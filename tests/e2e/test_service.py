"""The service as a process: starting, stopping, reloading and talking to systemd."""

import os
import signal
import socket
import subprocess

import pytest

from harness import wait_until


def busy_gpu(fake_root):
    fake_root.add_gpu()
    return fake_root.flag


def test_sigterm_leaves_no_process_and_no_snapshot(start_exporter, fake_root):
    exporter = start_exporter(busy_gpu(fake_root))
    (child,) = exporter.children()
    assert {path.stat().st_mode & 0o077 for path in exporter.runtime.iterdir()} == {0}
    assert exporter.stop() == 0
    assert not os.path.exists(f"/proc/{child}")
    assert not (exporter.runtime / "metrics").exists()


def test_it_describes_itself(start_exporter, fake_root):
    exporter = start_exporter(busy_gpu(fake_root), "--sampling.interval=50ms")
    metrics = exporter.scrape_until(lambda m: m.value("process_threads") >= 4)
    assert metrics.value("mali_gpus") == 1
    assert metrics.labels("mali_gpu_info")["driver"] == "panfrost"
    assert metrics.labels("mali_exporter_build_info")["version"] == open("VERSION").read().strip()
    assert metrics.value("process_open_fds") >= 4
    assert metrics.value("process_resident_memory_bytes") > 1e6
    assert metrics.value("process_cpu_seconds_total") > 0
    assert metrics.value("mali_exporter_collector_up", collector="gpu") == 1


def test_a_killed_http_process_is_replaced_and_no_total_is_lost(start_exporter):
    exporter = start_exporter("--replay=demo/t860.capture")
    total = "mali_gpu_busy_seconds_total"
    before = exporter.scrape_until(lambda m: m.get(total)).value(total)
    (child,) = exporter.children()
    os.kill(child, signal.SIGKILL)
    wait_until(lambda: exporter.children() not in ([], [child]), "another HTTP process")
    assert exporter.scrape().value(total) >= before


def test_the_http_process_dies_with_the_service(start_exporter, fake_root):
    exporter = start_exporter(fake_root.flag)
    (child,) = exporter.children()
    os.kill(exporter.pid, signal.SIGKILL)

    def has_ended():
        try:
            return open(f"/proc/{child}/stat").read().rpartition(")")[2].split()[0] == "Z"
        except OSError:
            return True

    assert wait_until(has_ended, "the HTTP process to end")
    assert start_exporter(fake_root.flag, f"--path.runtime={exporter.runtime}").scrape()


def test_a_second_instance_is_refused_and_harms_nothing(start_exporter, binary, fake_root):
    first = start_exporter(fake_root.flag, "--sampling.interval=50ms")
    flags = [fake_root.flag, f"--path.runtime={first.runtime}", "--web.listen-address=127.0.0.1:0"]
    second = subprocess.run([binary, *flags], capture_output=True, text=True, timeout=30)
    assert second.returncode == 1
    assert "another mali-exporter" in second.stderr
    assert (first.runtime / "metrics").exists()
    stamp = "mali_exporter_sample_timestamp_seconds"
    before = first.scrape().value(stamp)
    first.scrape_until(lambda m: m.value(stamp) > before)


@pytest.mark.parametrize("kind", ["writable by all", "a link"])
def test_a_runtime_directory_that_others_control_is_not_used(start_exporter, fake_root, tmp_path, kind):
    shared = tmp_path / "shared"
    shared.mkdir()
    if kind == "a link":
        (tmp_path / "link").symlink_to(shared)
    else:
        shared.chmod(0o777)
    exporter = start_exporter(fake_root.flag, f"--path.runtime={tmp_path / 'link' if kind == 'a link' else shared}")
    assert list(shared.iterdir()) == []
    private = exporter.log.partition("; using ")[2].split()[0]
    assert os.path.exists(f"{private}/metrics")
    exporter.stop()
    assert not os.path.exists(private)


def test_sighup_applies_a_good_file_and_keeps_the_old_settings_on_a_bad_one(start_exporter, fake_root, tmp_path):
    def complains(metrics):
        return metrics.select("mali_exporter_collector_problem", collector="pmu")

    config = tmp_path / "conf"
    config.write_text("[collector]\npmu = no\n")
    exporter = start_exporter(fake_root.flag, f"--config.file={config}")
    assert not complains(exporter.scrape())

    config.write_text("[collector]\npmu = yes\n")
    os.kill(exporter.pid, signal.SIGHUP)
    wait_until(lambda: "reloaded" in exporter.log, "the reload")
    assert complains(exporter.scrape())

    config.write_text("[collector]\npmu = no\npmuu = no\n")
    os.kill(exporter.pid, signal.SIGHUP)
    wait_until(lambda: "old settings stay" in exporter.log, "the refusal")
    assert complains(exporter.scrape())


def test_systemd_hears_of_readiness_and_the_watchdog(start_exporter, fake_root, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(tmp_path / "notify"))
        manager.settimeout(30)
        environment = {"NOTIFY_SOCKET": str(tmp_path / "notify"), "WATCHDOG_USEC": "900000"}
        exporter = start_exporter(fake_root.flag, env=environment)
        assert [manager.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
        exporter.stop()
        while (message := manager.recv(99)) == b"WATCHDOG=1":
            pass
        assert message == b"STOPPING=1"
