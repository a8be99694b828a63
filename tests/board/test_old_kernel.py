"""The armhf service, with everything that is newer than Linux 3.10 refused."""

import pytest

JOBS = 3
JOB_SECONDS = 0.2
PERF_EVENT_OPEN = 364

SCRIPT = f"""
    measure() {{
        start_exporter --sampling.interval=200ms --hwcnt.hold=always
        wait_for_metric 'mali_gpu_active_cycles_total'
        wait_for_metric 'mali_gpu_app_memory_bytes'
        gpu-load -d 10 -p 100 -t 0.1
        wait_for_metric 'busy_source_info.*jobs'
        sleep 0.5
        scrape "$1-before"
        gpu-load -d 50 -p 400 -t {JOBS * 0.4:.1f}
        sleep 0.5
        scrape "$1"
    }}
    http_pid() {{
        cat /proc/"$exporter_pid"/task/*/children | tr -d ' '
    }}
    http_is_replaced() {{
        [ -n "$(http_pid)" ] && [ "$(http_pid)" != "$first_http" ]
    }}

    gpu-load -d 10 -t 0.1 -w 600 &
    measure new
    cat "/proc/$(http_pid)/status" >new.status
    stop_exporter

    exporter_prefix=old-kernel
    measure old
    first_http=$(http_pid)
    cat "/proc/$first_http/status" >old.status
    kill -HUP "$exporter_pid"
    wait_until 60 http_is_replaced
    wait_for_metric 'busy_source_info'
    scrape reloaded
    stop_exporter
"""


@pytest.fixture(scope="module")
def guest(board):
    return board.run(SCRIPT, gpu="t628", arch="armhf")


def status(guest, name):
    return {key: value.strip() for key, _, value in (line.partition(":") for line in guest.text(name).splitlines())}


def test_the_same_families_are_served(guest):
    assert guest.metrics("old").names == guest.metrics("new").names
    assert {"mali_gpu_active_cycles_total", "mali_gpu_app_busy_seconds_total"} <= set(guest.metrics("old").names)
    up = guest.metrics("old").by("mali_exporter_collector_up", "collector")
    assert up == guest.metrics("new").by("mali_exporter_collector_up", "collector")


def test_busy_time_comes_from_job_events_on_their_own_clock(guest):
    before, after = guest.metrics("old-before"), guest.metrics("old")
    assert f"old-kernel: call {PERF_EVENT_OPEN}: EINVAL" in guest.text("exporter.log")
    assert after.labels("mali_gpu_busy_source_info")["source"] == "jobs"
    busy = after.value("mali_gpu_busy_seconds_total") - before.value("mali_gpu_busy_seconds_total")
    assert busy / (2 * JOBS * JOB_SECONDS) == pytest.approx(0.5, abs=0.03)
    assert after.total("mali_gpu_jobs_total") - before.total("mali_gpu_jobs_total") == JOBS


def test_the_http_process_is_confined_as_well(guest):
    old, new = status(guest, "old.status"), status(guest, "new.status")
    for key in ("Uid", "Gid", "CapPrm", "CapEff", "NoNewPrivs"):
        assert old[key] == new[key]
    assert int(old["CapEff"], 16) == 0
    assert int(old["Seccomp_filters"]) == int(new["Seccomp_filters"]) + 1 == 2


def test_a_reload_keeps_the_totals(guest):
    name = "mali_gpu_busy_seconds_total"
    assert guest.metrics("reloaded").value(name) >= guest.metrics("old").value(name)
