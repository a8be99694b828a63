"""Busy time, applications, frames and resets from the real drivers, as they are by default."""

import pytest

INTERVAL = "--sampling.interval=100ms"
PERIOD_MS = 400  # A job of 90% stays well under panfrost's timeout of 500 ms.
JOBS = 5
LOADS = (10, 50, 90)
# Gives the exporter time to publish what has just happened, and scrapes it.
SETTLED_SCRAPE = 'settled_scrape() { sleep 0.4; scrape "$1"; }\n'


def load(duty, engine="fragment"):
    return f"gpu-load -e {engine} -d {duty} -p {PERIOD_MS} -t {JOBS * PERIOD_MS / 1000}"


def loads_script(name):
    return "".join(f"{load(duty)}; settled_scrape {name}{duty}\n" for duty in LOADS)


def increase(guest, before, after, name, **labels):
    earlier = guest.metrics(before).get(name, **labels) or 0
    return guest.metrics(after).value(name, **labels) - earlier


def share(guest, before, after, name, **labels):
    return increase(guest, before, after, name, **labels) / (JOBS * PERIOD_MS / 1000)


def steps(name):
    scrapes = [f"{name}{duty}" for duty in (0, *LOADS)]
    return zip(scrapes, scrapes[1:], LOADS)


@pytest.fixture(
    scope="module",
    params=[("t860", "6.1"), ("t860", "6.12"), ("mali400", "6.1"), ("mali400", "6.12")],
    ids="-".join,
)
def guest(request, board):
    gpu, kernel = request.param
    script = f"""
        start_exporter {INTERVAL}
        wait_for_metric 'busy_source_info.*jobs'
        settled_scrape load0
        {loads_script("load")}
        cp "$(which gpu-load)" /tmp/light
        cp "$(which gpu-load)" /tmp/heavy
        /tmp/light -d 20 -p {PERIOD_MS} -t 2 -w 0.5 &
        /tmp/heavy -d 40 -p {PERIOD_MS} -t 2 -w 0.5
        wait $!
        settled_scrape pair
        gpu-load -e vertex -d 50 -p 400 -t 0.8
        settled_scrape vertex
        stop_exporter
    """
    guest = board.run(SETTLED_SCRAPE + script, gpu=gpu, kernel=kernel, driver_args="")
    guest.vertex_engine = "vertex" if gpu == "mali400" else "vertex_compute"
    return guest


def test_loads_read_true(guest):
    for before, after, duty in steps("load"):
        busy = share(guest, before, after, "mali_gpu_busy_seconds_total")
        assert busy == pytest.approx(duty / 100, abs=0.03)
        assert increase(guest, before, after, "mali_gpu_jobs_total", engine="fragment") == JOBS
        assert guest.metrics(after).labels("mali_gpu_busy_source_info")["source"] == "jobs"


def test_two_programs_on_one_engine_are_told_apart(guest):
    for app, duty in ("light", 0.2), ("heavy", 0.4):
        name = "mali_gpu_app_busy_seconds_total"
        busy = share(guest, "load90", "pair", name, app=app, engine="fragment")
        assert busy == pytest.approx(duty, abs=0.03)


def test_engines_are_told_apart(guest):
    name = "mali_gpu_engine_busy_seconds_total"
    assert guest.metrics("pair").value(name, engine=guest.vertex_engine) == 0
    assert increase(guest, "pair", "vertex", name, engine="fragment") == 0
    vertex = increase(guest, "pair", "vertex", name, engine=guest.vertex_engine)
    assert vertex == pytest.approx(0.4, abs=0.01)


@pytest.mark.parametrize("gpu", ["t860", "mali400-devfreq"])
def test_devfreq_monitor_alone(board, gpu):
    script = f"""
        start_exporter {INTERVAL} --gpu.busy-sources=devfreq_monitor
        gpu-load -t 1 # a sleeping GPU has no such events
        wait_for_metric 'busy_source_info.*devfreq_monitor'
        settled_scrape load0
        {loads_script("load")}
        stop_exporter
    """
    guest = board.run(SETTLED_SCRAPE + script, gpu=gpu, driver_args="")
    for before, after, duty in steps("load"):
        busy = share(guest, before, after, "mali_gpu_busy_seconds_total")
        assert busy == pytest.approx(duty / 100, abs=0.03)
        source = guest.metrics(after).labels("mali_gpu_busy_source_info")["source"]
        assert source == "devfreq_monitor"


@pytest.fixture(scope="module")
def eventful(board):
    script = f"""
        start_exporter {INTERVAL}
        wait_for_metric 'busy_source_info.*jobs'
        page-flip -r 20 -t 1.5
        settled_scrape flips
        page-flip -m vblank-event -r 20 -t 1
        settled_scrape waits

        echo 0 >/sys/devices/system/cpu/cpu1/online
        echo 1 >/sys/devices/system/cpu/cpu1/online
        settled_scrape unplugged
        taskset 2 gpu-load -d 50 -p 200 -t 0.6 -w 0.3
        settled_scrape plugged

        echo "<3>panfrost ${{gpu##*/}}: js fault, js=0, written by a program" >/dev/kmsg
        gpu-load -d 90 -p 1000 -t 1 || true
        wait_for_metric '^mali_gpu_resets_total.* 1$' 20
        scrape reset
        stop_exporter
    """
    return board.run(SETTLED_SCRAPE + script, display=True, kernel="6.1", driver_args="")


# Switching the display on and off are commits too.
SWITCHES = 2


def test_page_flips_are_frames(eventful):
    metrics = eventful.metrics("flips")
    assert 30 <= metrics.value("mali_display_frames_total", display="0") <= 30 + SWITCHES
    buckets = metrics.by("mali_display_frame_interval_seconds_bucket", "le")
    assert set(buckets) == {"0.025", "0.0417", "0.0583", "0.075", "0.108", "+Inf"}
    assert buckets["0.0583"] - buckets["0.0417"] >= 28


def test_waits_for_vblank_are_not_frames(eventful):
    assert increase(eventful, "flips", "waits", "mali_display_frames_total") <= SWITCHES


def test_a_cpu_that_was_offline_for_a_moment_is_heard_again(eventful):
    name = "mali_gpu_app_busy_seconds_total"
    busy = increase(eventful, "unplugged", "plugged", name, app="gpu-load", engine="fragment")
    assert busy == pytest.approx(0.3, abs=0.01)


def test_a_job_timeout_and_its_reset_count_once(eventful):
    assert eventful.metrics("plugged").value("mali_gpu_resets_total") == 0
    metrics = eventful.metrics("reset")
    assert metrics.value("mali_gpu_job_timeouts_total") == 1
    assert metrics.value("mali_gpu_resets_total") == 1
    assert metrics.total("mali_gpu_faults_total") == 0


@pytest.mark.parametrize("kernel", ["6.1", "6.12"])
def test_a_job_timeout_on_lima(board, kernel):
    script = """
        start_exporter
        gpu-load -d 90 -p 1000 -t 1 || true
        wait_for_metric '^mali_gpu_resets_total.* 1$' 20
        scrape reset
        stop_exporter
    """
    guest = board.run(script, gpu="mali400", kernel=kernel, driver_args="sched_timeout_ms=300")
    assert guest.metrics("reset").value("mali_gpu_job_timeouts_total") == 1
