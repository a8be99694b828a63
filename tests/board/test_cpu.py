"""The pmu and system collectors on a real kernel, with QEMU's PMU: 1 GHz, even when idle."""

import pytest

CYCLES = "mali_cpu_cycles_total"
INSTRUCTIONS = "mali_cpu_instructions_total"
BUSY = "mali_cpu_busy_seconds_total"
PROBLEM = "mali_exporter_collector_problem"

WAITING = """
    has_cycles() { has_metric "^mali_cpu_cycles_total.cpu=.$1"; }
    lacks() { ! has_metric "$1"; }
    set_online() { echo "$1" >/sys/devices/system/cpu/cpu1/online; }
"""


def rate(guest, name, first, second, **labels):
    """By the exporter's own clock, since a scrape shows the last sample."""
    before, after = guest.metrics(first), guest.metrics(second)
    clock = "mali_exporter_sample_timestamp_seconds"
    seconds = after.value(clock) - before.value(clock)
    return (after.value(name, **labels) - before.value(name, **labels)) / seconds


def problems(metrics, collector):
    return set(metrics.by(PROBLEM, "reason", collector=collector))


@pytest.fixture(scope="module")
def guest(board):
    return board.run(
        WAITING
        + """
        start_exporter
        wait_until 60 has_cycles 1
        taskset 2 sh -c 'while :; do :; done' &
        spinner=$!
        sleep 1
        scrape loaded; sleep 1; scrape still_loaded
        mali-exporter --once --sampling.interval=100ms --pmu.events=0x08,0x03 >chosen.prom
        kill $spinner

        set_online 0
        wait_until 60 lacks '^mali_cpu_(cycles|busy_seconds)_total.cpu=.1'
        scrape offline
        set_online 1
        wait_until 60 has_cycles 1
        scrape online
        stop_exporter

        # Cycles a second time make a group, which unplugging breaks up. While the exporter is
        # stopped, it cannot see the CPU gone.
        start_exporter --sampling.interval=250ms --pmu.events=0x11
        wait_until 60 has_cycles 1
        kill -STOP $exporter_pid
        set_online 0; set_online 1
        kill -CONT $exporter_pid
        sleep 1
        wait_until 60 has_cycles 1
        scrape back; sleep 2; scrape still_back
        stop_exporter

        once() {
            name=$1; shift
            setpriv --reuid 65534 --regid 65534 --clear-groups "$@" \
                mali-exporter --once --sampling.interval=100ms >$name.prom 2>$name.log
        }
        perfmon='--inh-caps +perfmon --ambient-caps +perfmon'
        once debian $perfmon
        echo 2 >/proc/sys/kernel/perf_event_paranoid
        once mainline
        once perfmon $perfmon
        """,
        gpu="none",
    )


def test_cycles_are_the_clock_and_what_the_core_lacks_is_absent(guest):
    metrics = guest.metrics("loaded")
    for cpu in "01":
        assert rate(guest, CYCLES, "loaded", "still_loaded", cpu=cpu) == pytest.approx(1e9, rel=0.01)
        assert metrics.value("mali_cpu_pmu_running_ratio", cpu=cpu) == pytest.approx(1, abs=0.001)
    assert "mali_cpu_cache_misses_total" not in metrics
    assert problems(metrics, "pmu") == {"event_not_counted"}
    assert metrics.value("mali_exporter_collector_up", collector="pmu") == 1


def test_busy_time_shows_the_loaded_cpu(guest):
    assert rate(guest, BUSY, "loaded", "still_loaded", cpu="1") == pytest.approx(1, abs=0.03)
    # The other CPU runs the scrapes.
    assert rate(guest, BUSY, "loaded", "still_loaded", cpu="0") < 0.2


def test_identity(guest):
    metrics = guest.metrics("loaded")
    labels = metrics.labels("mali_system_info")
    assert labels["board"] and labels["kernel"].startswith("6.12.")
    assert metrics.labels("mali_cpu_info", cpu="1")["core"].startswith("Cortex-A")


def test_a_cpu_counts_again_after_hotplug(guest):
    offline = guest.metrics("offline")
    assert list(offline.by(CYCLES, "cpu")) == list(offline.by(BUSY, "cpu")) == ["0"]
    assert rate(guest, CYCLES, "still_loaded", "online", cpu="1") > 0


def test_a_group_counts_again_after_hotplug_between_two_samples(guest):
    for name in (CYCLES, "mali_cpu_events_total"):
        assert rate(guest, name, "back", "still_back", cpu="1") == pytest.approx(1e9, rel=0.01)
    assert not problems(guest.metrics("back"), "pmu")


@pytest.mark.parametrize(("name", "needs"), [("debian", "SYS_ADMIN"), ("mainline", "PERFMON")])
def test_an_unprivileged_user_is_told_the_capability(guest, name, needs):
    metrics = guest.metrics(name)
    assert problems(metrics, "pmu") == {"no_permission"}
    assert CYCLES not in metrics and BUSY in metrics
    assert f"needs CAP_{needs}" in guest.text(f"{name}.log")


def test_the_capability_named_is_enough(guest):
    assert guest.metrics("perfmon").value(CYCLES, cpu="0") > 0


def test_instructions_and_their_ratio_to_cycles(guest):
    # An instruction takes 2 ns, and QEMU counts those of all CPUs on each.
    assert rate(guest, INSTRUCTIONS, "loaded", "still_loaded", cpu="0") == pytest.approx(0.5e9, rel=0.01)
    metrics = guest.metrics("still_loaded")
    ratio = metrics.value(INSTRUCTIONS, cpu="0") / metrics.value(CYCLES, cpu="0")
    assert metrics.value("mali_cpu_instructions_per_cycle", cpu="0") == pytest.approx(ratio, rel=1e-4)
    assert list(guest.metrics("chosen").by("mali_cpu_events_total", "event", cpu="0")) == ["0x08"]


def test_no_pmu_on_armhf(board):
    guest = board.run("mali-exporter --once >once.prom", arch="armhf", gpu="none")
    metrics = guest.metrics("once")
    assert problems(metrics, "pmu") == {"no_pmu"}
    assert metrics.get("mali_exporter_collector_up", collector="pmu") is None
    assert BUSY in metrics
    assert metrics.labels("mali_cpu_info", cpu="0")["core"] == "Cortex-A15"
