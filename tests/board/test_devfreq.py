"""Clocks, powered time and heat, from the real devfreq and thermal code."""

import pytest

SCRIPT = """
asleep() { [ "$(cat $gpu/power/runtime_status)" = suspended ]; }
# settle NAME: the kernel's totals and ours, once both stand still.
settle() {
    wait_until 30 asleep
    sleep 1
    cat $gpu/power/runtime_active_time >$1.active
    scrape $1
}

start_exporter --sampling.interval=200ms --no-collector.hwcnt
pin_clock 400000000
settle start
gpu-load -d 30 -p 50 -t 1
settle pinned

# A change of clock makes the kernel's table count the sleep before it.
pin_clock 800000000
gpu-load -d 30 -p 50 -t 1
settle repinned
sleep 1
settle idle

scrape cool
set-temperature 95000
wait_for_metric '^mali_gpu_frequency_limit_hertz.*"max".* [2-6]'
sleep 1
scrape hot
set-temperature 128000
wait_for_metric 'collector="sensors",reason="read_failed"'
scrape failed
set-temperature 50000
wait_for_metric '^mali_gpu_temperature_celsius.* 50$'
wait_for_metric '^mali_gpu_cooling_state[{].* 0$'
scrape recovered
stop_exporter
"""


@pytest.fixture(scope="module")
def guest(board):
    return board.run(SCRIPT)


def increase(guest, first, second, name, **labels):
    return guest.metrics(second).total(name, **labels) - guest.metrics(first).total(name, **labels)


def test_a_pinned_clock_is_not_the_top_clock(guest):
    metrics = guest.metrics("pinned")
    assert metrics.value("mali_gpu_frequency_hertz") == 400e6
    assert metrics.by("mali_gpu_frequency_limit_hertz", "bound") == {"min": 400e6, "max": 400e6}
    assert metrics.value("mali_gpu_frequency_max_hertz") == 800e6
    assert metrics.labels("mali_gpu_governor_info")["governor"] == "simple_ondemand"
    assert not metrics.select("mali_exporter_collector_problem", collector="devfreq")
    assert "mali_devfreq_frequency_hertz" not in metrics


@pytest.mark.parametrize(
    ("first", "second", "hertz"),
    [("start", "pinned", "400000000"), ("pinned", "repinned", "800000000")],
)
def test_time_at_each_clock_is_powered_time(guest, first, second, hertz):
    powered = (int(guest.text(f"{second}.active")) - int(guest.text(f"{first}.active"))) / 1000
    assert powered > 0.9
    name = "mali_gpu_powered_seconds_total"
    assert increase(guest, first, second, name) == pytest.approx(powered)
    name = "mali_gpu_frequency_seconds_total"
    assert increase(guest, first, second, name, hertz=hertz) == pytest.approx(powered, abs=0.2)
    assert increase(guest, first, second, name) == pytest.approx(powered, abs=0.2)


def test_an_idle_gpu_stays_asleep(guest):
    assert guest.text("idle.active") == guest.text("repinned.active")
    assert increase(guest, "repinned", "idle", "mali_gpu_frequency_seconds_total") == 0


def test_heat_throttles(guest):
    cool, hot = guest.metrics("cool"), guest.metrics("hot")
    assert cool.value("mali_gpu_temperature_celsius") == 45
    assert cool.value("mali_gpu_throttled_seconds_total") == 0
    assert hot.value("mali_gpu_temperature_celsius") == 95
    assert 0 < hot.value("mali_gpu_cooling_state") <= hot.value("mali_gpu_cooling_state_max")
    throttled = hot.value("mali_gpu_throttled_seconds_total")
    assert 0.5 < throttled < guest.seconds_between("cool", "failed")
    assert hot.value("mali_gpu_frequency_hertz") < 800e6
    assert hot.value("mali_gpu_frequency_max_hertz") == 800e6
    assert increase(guest, "cool", "hot", "mali_gpu_frequency_transitions_total") > 0


def test_a_failing_sensor_loses_only_itself_and_returns(guest):
    failed, recovered = guest.metrics("failed"), guest.metrics("recovered")
    assert "mali_gpu_temperature_celsius" not in failed
    assert {"mali_gpu_throttled_seconds_total", "mali_gpu_frequency_hertz"} <= failed.names
    assert failed.value("mali_exporter_collector_up", collector="sensors") == 0
    assert recovered.value("mali_exporter_collector_up", collector="sensors") == 1
