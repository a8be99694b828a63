"""Hardware counters through the real panfrost driver. README.md has the model's formula."""

import csv

import pytest
from harness import ROOT

RAW = "mali_gpu_hwcnt_total"
OBSERVED = "mali_gpu_hwcnt_observed_seconds_total"
PROBLEM = "mali_exporter_collector_problem"
BLOCK_TYPES = {"frontend": 1, "tiler": 2, "memory": 3, "core": 4}
BUS_BYTES = 16

# The layout, the L2 slices, the bit positions of the cores that run, and a clock.
GPUS = {
    "t628": ("T620", 1, [0, 1, 2, 3], 600_000_000),
    "t860": ("T880", 1, [0, 1, 2, 3], 800_000_000),
    "g52": ("G52", 1, [0], 800_000_000),
    "g57": ("G77", 4, [0, 2, 6, 16, 18], 880_000_000),
}

SHELL = r"""
observed() { fetch /metrics | sed -n 's/^mali_gpu_hwcnt_observed_seconds_total.* //p'; }
observed_is_not() { [ "$(observed)" != "$1" ]; }
has_problem() { has_metric "collector=\"hwcnt\",reason=\"$1\""; }
is_counting() { has_metric '^mali_gpu_bus_bytes_per_second.* [1-9]' && ! has_problem '.*'; }
wait_for_counting() {
    wait_until 60 is_counting
    wait_until 60 observed_is_not "$(observed)"
}
"""


def counters_of(layout):
    with open(ROOT / "collectors/hwcnt/tables/layouts.tsv", encoding="utf-8") as file:
        return [row for row in csv.DictReader(file, delimiter="\t") if row["layout"] == layout]


def steady_rate(block, index, instances):
    return sum(BLOCK_TYPES[block] * 1_000_000 + i * 10_000 + index * 100 for i in instances)


def problems(metrics):
    return {sample.labels["reason"] for sample in metrics.select(PROBLEM, collector="hwcnt")}


@pytest.fixture(
    scope="module",
    params=[*((gpu, "arm64") for gpu in GPUS), ("t628", "armhf")],
    ids="-".join,
)
def counted(request, board):
    """One second of fragment jobs and half a second of vertex jobs, with no other busy source."""
    gpu, arch = request.param
    script = f"""
        pin_clock {GPUS[gpu][3]}
        start_exporter --hwcnt.hold=always --hwcnt.raw=all --sampling.interval=250ms \\
            --no-collector.jobs --no-collector.apps
        wait_for_counting
        gpu-load -d 50 -p 100 -t 2 &
        sleep 1; scrape early
        wait $!
        gpu-load -e vertex -d 50 -p 100 -t 1 &
        sleep 0.5; scrape late
        wait $!
        wait_for_metric 'counter="JS1_JOBS"}} 10$'
        wait_for_counting
        scrape end
        stop_exporter
    """
    return gpu, board.run(SHELL + script, gpu=gpu, arch=arch)


def test_raw_totals_equal_the_models_formula(counted):
    gpu, guest = counted
    layout, slices, cores, hertz = GPUS[gpu]
    metrics = guest.metrics("end")
    instances = {"frontend": [0], "tiler": [0], "memory": range(slices), "core": cores}
    fragment, vertex = 1.0 * hertz, 0.5 * hertz
    following_jobs = {
        "frontend": {6: fragment + vertex, 8: 20, 10: fragment, 16: 10, 18: vertex, 24: 0, 26: 0},
        "tiler": {45 if layout.startswith("T") else 4: vertex},
        "memory": {},
        "core": {4: fragment, 22: vertex, 26: fragment + vertex},
    }
    counters = counters_of(layout)
    assert len(metrics.select(RAW)) == len(counters)

    # The model's own time, from a steady counter. Rounding is worth less than a microsecond.
    clock = next(row for row in counters if row["block"] == "frontend" and row["index"] == "7")
    seconds = metrics.value(RAW, counter=clock["hw_name"]) / steady_rate("frontend", 7, [0])
    assert metrics.value(OBSERVED) == pytest.approx(seconds, abs=0.02)

    for row in counters:
        block, index, scale = row["block"], int(row["index"]), int(row["scale"])
        if index in following_jobs[block]:
            expected = following_jobs[block][index] * len(instances[block])
            tolerance = expected * 1e-6
        else:
            rate = steady_rate(block, index, instances[block])
            expected, tolerance = rate * seconds, rate * 1e-6 + len(instances[block])
        value = metrics.value(RAW, block=block, counter=row["hw_name"])
        assert value / scale == pytest.approx(expected, abs=tolerance), row


def test_signals_follow_the_model(counted):
    gpu, guest = counted
    layout, slices, _, hertz = GPUS[gpu]
    metrics = guest.metrics("end")
    beats = next(row for row in counters_of(layout) if row["identity"] == "ext_bus_read_beats")
    bandwidth = steady_rate("memory", int(beats["index"]), range(slices)) * BUS_BYTES

    assert metrics.value("mali_gpu_active_cycles_total") == pytest.approx(1.5 * hertz)
    assert metrics.value("mali_gpu_bus_bytes_per_second", direction="read") == pytest.approx(
        bandwidth, rel=0.03
    )
    # Every core that runs is active whenever the GPU is, so a wrong core count shows here.
    assert metrics.value("mali_gpu_unit_active_cycles_total", unit="shader") == pytest.approx(
        1.5 * hertz
    )
    assert not problems(metrics)


def test_cycles_alone_give_the_busy_time(counted):
    metrics = counted[1].metrics("end")
    assert metrics.labels("mali_gpu_busy_source_info")["source"] == "cycles"
    assert metrics.value("mali_gpu_busy_seconds_total") == pytest.approx(1.5, rel=0.03)
    assert metrics.by("mali_gpu_engine_busy_seconds_total", "engine") == pytest.approx(
        {"fragment": 1.0, "vertex_compute": 0.5}, rel=0.03
    )


def test_the_series_stay_the_same_and_within_budget(counted):
    early, late = (counted[1].metrics(name) for name in ("early", "late"))
    assert early.series == late.series
    assert len(late.series) - len(late.select(RAW)) <= 500


@pytest.fixture(scope="module")
def auto(board):
    script = """
        powered() {
            local name=$1; shift
            cat $gpu/power/runtime_active_time $gpu/power/runtime_suspended_time >$name.power
            "$@"
            cat $gpu/power/runtime_active_time $gpu/power/runtime_suspended_time >>$name.power
        }
        one_frame_a_second() { gpu-load -d 1 -p 1000 -t 4; }
        is_asleep() { [ "$(cat $gpu/power/runtime_status)" = suspended ]; }

        powered alone one_frame_a_second
        start_exporter --sampling.window=2s
        powered idle sleep 3
        scrape idle
        powered light one_frame_a_second
        scrape light

        gpu-load -d 60 -p 20 -t 60 &
        wait_for_counting
        scrape heavy
        kill $!
        wait_until 5 is_asleep
        powered afterwards one_frame_a_second
        stop_exporter
    """
    return board.run(SHELL + script)


def powered_share(guest, name):
    active, asleep, active_after, asleep_after = map(int, guest.text(f"{name}.power").split())
    return (active_after - active) / (active_after - active + asleep_after - asleep)


def test_auto_lets_the_gpu_sleep(auto):
    alone = powered_share(auto, "alone")
    assert powered_share(auto, "idle") < 0.05
    assert powered_share(auto, "light") == pytest.approx(alone, abs=0.05)
    assert powered_share(auto, "afterwards") == pytest.approx(alone, abs=0.05)


def test_auto_shows_bandwidth_only_where_it_is_known(auto):
    bandwidth = {
        name: auto.metrics(name).get("mali_gpu_bus_bytes_per_second", direction="read")
        for name in ("idle", "light", "heavy")
    }
    assert bandwidth["idle"] == 0
    assert bandwidth["light"] is None
    assert bandwidth["heavy"] > 0
    assert "mali_gpu_active_cycles_total" not in auto.metrics("light")


@pytest.fixture(scope="module")
def faults(board):
    script = """
        gate=/sys/module/panfrost/parameters/unstable_ioctls
        driver=/sys/bus/platform/drivers/panfrost
        shows() { scrape $1; grep -q "hwcnt.,reason=.$1" $1.prom; }
        meet() { wait_until 30 shows $1; }
        recover() { wait_for_counting; scrape after_$1; dmesg -c >$1.dmesg; }

        start_exporter --hwcnt.hold=always --sampling.interval=100ms
        recover start

        echo 0 >$gate
        meet gate_off
        kill -STOP $exporter_pid
        echo 1 >$gate
        perfcnt watch 1000 0.1 >other.log &
        wait_until 30 test -s other.log
        kill -CONT $exporter_pid
        meet in_use
        kill $!
        recover in_use

        gpu-load -d 100 -p 1000 -t 1 || true
        wait_until 30 grep -q counters_reset exporter.log
        recover counters_reset

        rebind() {
            echo ${gpu##*/} >$driver/unbind
            wait_for_metric '^mali_gpus 0'
            scrape $1
            echo ${gpu##*/} >$driver/bind
            recover $1
        }
        rebind unbound
        ls /dev/dri >nodes
        stop_exporter
        cat /proc/sys/kernel/tainted >tainted

        echo 0 >/proc/sys/fs/leases-enable
        start_exporter --hwcnt.hold=always --sampling.interval=100ms
        wait_for_counting
        rebind unbound_unawares
        # The exporter is left running: its exit closes the old node, which the driver mishandles.
    """
    return board.run(SHELL + script, allow_kernel_warnings=True)


@pytest.mark.parametrize("reason", ["gate_off", "in_use"])
def test_a_fault_is_named_and_leaves_the_rest_standing(faults, reason):
    metrics = faults.metrics(reason)
    assert problems(metrics) == {reason}
    assert "mali_gpu_bus_bytes_total" not in metrics
    assert "mali_gpu_frequency_hertz" in metrics


def test_a_reset_is_counted_as_an_error(faults):
    before, after = (
        faults.metrics(name).value("mali_exporter_collector_errors_total", collector="hwcnt")
        for name in ("after_in_use", "after_counters_reset")
    )
    assert after > before


def test_counting_resumes_with_true_totals(faults):
    assert "mali_gpu_bus_bytes_total" not in faults.metrics("unbound")
    stages = ["start", "in_use", "counters_reset", "unbound"]
    scrapes = [faults.metrics(f"after_{stage}") for stage in stages]
    totals = [metrics.value("mali_gpu_bus_bytes_total", direction="read") for metrics in scrapes]
    assert totals == sorted(set(totals))
    beats = next(row for row in counters_of("T880") if row["identity"] == "ext_bus_read_beats")
    bandwidth = steady_rate("memory", int(beats["index"]), [0]) * BUS_BYTES
    assert totals[-1] / bandwidth == pytest.approx(scrapes[-1].value(OBSERVED), abs=0.25)


def test_the_node_is_closed_before_an_unbind(faults):
    # A node that is still open keeps its number, and the new one would be renderD129.
    assert "renderD128" in faults.text("nodes")


def test_the_kernel_warns_only_where_it_must(faults):
    def warnings(stage):
        return [line for line in faults.text(f"{stage}.dmesg").splitlines() if "WARNING:" in line]

    assert not warnings("start") + warnings("in_use")
    assert not warnings("unbound") + warnings("unbound_unawares")
    assert len(warnings("counters_reset")) <= 1
    assert all("panfrost_mmu_as_put" in line for line in warnings("counters_reset"))
    gate, warning = 64, 512
    assert int(faults.text("tainted")) & ~(gate | warning) == 0
    assert "Internal error" not in faults.console


def test_saturated_samples_are_dropped_but_still_give_busy_time(board):
    # The cores' counters fill in 0.2 s. The job manager's last, or idle dumps would all be the same.
    script = """
        pin_clock 800000000
        start_exporter --hwcnt.hold=always --no-collector.jobs --no-collector.apps
        wait_until 30 has_problem saturated
        gpu-load -d 50 -t 1
        wait_for_metric '^mali_gpu_busy_seconds_total.* 0.(49|5)' 10
        scrape saturated
        stop_exporter
    """
    metrics = board.run(SHELL + script, set={"rate-scale": 5000}).metrics("saturated")
    assert problems(metrics) == {"saturated"}
    assert "mali_gpu_bus_bytes_total" not in metrics
    assert metrics.value(OBSERVED) < 0.2
    assert metrics.value("mali_gpu_busy_seconds_total") == pytest.approx(0.5, rel=0.03)


def test_a_reset_that_leaves_the_old_dump_in_place_is_noticed(board):
    script = """
        start_exporter --hwcnt.hold=always
        wait_for_counting
        gpu-load -d 100 -p 1000 -t 1 || true
        wait_until 30 grep -q 'no longer writes' exporter.log
        sleep 3
        wait_for_counting
        stop_exporter
    """
    board.run(SHELL + script, set={"complete-when-off": "on"}, allow_kernel_warnings=True)


@pytest.mark.long
def test_counting_resumes_after_a_system_suspend(board):
    # The shared folder does not survive a suspend, so all goes to the console.
    script = """
        suspend_and_count() {
            cd /
            exec >/dev/console 2>&1
            mali-exporter --hwcnt.hold=always &
            wait_for_counting
            echo devices >/sys/power/pm_test
            echo freeze >/sys/power/state
            sleep 3
            wait_for_counting
            echo counting again
            poweroff -nf
        }
        suspend_and_count
    """
    with board.start(SHELL + script, allow_kernel_warnings=True, timeout=90) as guest:
        guest.process.wait()
    assert "hwcnt: counters_reset" in guest.console
    assert "counting again" in guest.console
