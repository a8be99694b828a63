"""The scrape configuration, recording rules and alerts of deploy/prometheus, under promtool."""

import re
import shutil

from harness import ROOT
from harness.rules import ALERTS, PROMETHEUS, RECORDING, check_rules, expect, labels, on_board, rules, total

END = 260
MIB = 1 << 20
INFO = 'mali_gpu_info{model="Mali-G52",driver="panfrost",device="fde60000.gpu"}'
BUSY, CAPACITY, POWERED, THROTTLED = (
    f"mali_gpu_{name}_seconds_total" for name in ("busy", "capacity_used", "powered", "throttled")
)
STAMP = "mali_exporter_sample_timestamp_seconds"
MEMORY = 'mali_gpu_app_memory_bytes{app="kiosk"}'
APP_CPU = 'mali_gpu_app_cpu_seconds_total{app="kiosk"}'
CPU = 'mali_cpu_busy_seconds_total{cpu="0"}'
FRAMES = 'mali_display_frames_total{display="0"}'


def level(value, then=None, last=0):
    """One value throughout, or another for the last minutes."""
    return " ".join(map(str, [value] * (END + 1 - last) + [then] * last))


def ends(value, last):
    return f"{value}x{END - last} stale"


def rate(value, then=0, last=0):
    return total((END - last, value), (last, then))


def collector(up, *reasons):
    problems = {f'mali_exporter_collector_problem{{collector="hwcnt",reason="{name}"}}': level(1) for name in reasons}
    return problems | ({'mali_exporter_collector_up{collector="hwcnt"}': up} if up else {})


WENT_QUIET = {INFO: level(1), BUSY: rate(0.3, 0, 30)}

# For each alert: the boards that raise it, and the boards that come close. No board raises another.
CASES = {
    "MaliExporterDown": (
        {"down": {"up": level(1, 0, 30), "mali_gpus": ends(1, 30)}},
        {"rebooting": {"up": level(1, 0, 3)}, "other-job": {"up": level(0)}},
    ),
    "MaliExporterSilent": (
        {"agent-gone": {"up": ends(1, 20), "mali_gpus": ends(1, 20)}},
        {"short-outage": {"mali_gpus": ends(1, 4)}, "retired": {"mali_gpus": ends(1, 70)}},
    ),
    "MaliExporterStale": (
        {"left-behind": {STAMP: rate(1, 0, 20)}},
        {"clock-in-1970": {STAMP: rate(1)}, "paused": {STAMP: rate(1, 0, 8)}},
    ),
    "MaliCollectorFailing": (
        {
            "failing": collector(level(1, 0, 20), "read_failed"),
            "flapping": collector("0 0 1 " * 90, "stuck"),
            "unprivileged-and-failing": collector(level(0), "no_permission", "bad_data"),
        },
        {
            "unprivileged": collector(level(0), "no_permission"),
            "gate-off": collector(None, "gate_off"),
            "lima": collector(None, "unsupported_driver"),
            "hiccup": collector(level(1, 0, 4), "read_failed"),
        },
    ),
    "MaliReplay": ({"demo": {'mali_gpu_info{replay="true"}': level(1)}}, {"live": {INFO: level(1)}}),
    "MaliGpuGone": (
        {"unbound": {"mali_gpus": level(1, 0, 200)}, "one-of-two": {"mali_gpus": level(2, 1, 10)}},
        {"never-had-one": {"mali_gpus": level(0)}, "rebinding": {"mali_gpus": level(1, 0, 2)}},
    ),
    "MaliGpuResets": (
        {
            "reset": {"mali_gpu_resets_total": level(0, 1, 5)},
            "utgard-timeout": {"mali_gpu_job_timeouts_total": level(0, 1, 5)},
        },
        {
            "reset-long-ago": {"mali_gpu_resets_total": level(0, 1, 30)},
            "exporter-restarted": {"mali_gpu_resets_total": level(3, 0, 5)},
        },
    ),
    "MaliGpuTooHot": (
        {"hot": {"mali_gpu_temperature_celsius": level(60, 88, 10)}},
        {
            "warm": {"mali_gpu_temperature_celsius": level(84)},
            "hot-briefly": {"mali_gpu_temperature_celsius": level(60, 95, 3)},
        },
    ),
    "MaliGpuThrottled": (
        {"throttled": {THROTTLED: rate(1), BUSY: rate(1), CAPACITY: rate(0.4)}},
        {"throttled-rarely": {THROTTLED: rate(0.05)}, "throttled-briefly": {THROTTLED: rate(0, 1, 6)}},
    ),
    "MaliGpuSaturated": (
        {"saturated": {BUSY: rate(0.97), CAPACITY: rate(0.95)}, "saturated-no-clock": {BUSY: rate(0.97)}},
        {"busy": {BUSY: rate(0.85), CAPACITY: rate(0.85)}, "burst": {BUSY: rate(0.2, 1, 10)}},
    ),
    "MaliGpuHeldAtLowClock": (
        {"powersave": {BUSY: rate(0.99), CAPACITY: rate(0.25), THROTTLED: rate(0)}},
        {"well-governed": {BUSY: rate(0.92), CAPACITY: rate(0.3)}},
    ),
    "MaliGpuNeverSleeps": (
        {"awake": {POWERED: rate(1), BUSY: rate(0)}},
        {
            "asleep": {POWERED: rate(0), BUSY: rate(0)},
            "working": {POWERED: rate(1), BUSY: rate(0.1)},
            "trickle": {POWERED: rate(1), BUSY: rate(0.0005), 'mali_gpu_jobs_total{engine="fragment"}': rate(30)},
            "no-busy-source": {POWERED: rate(1)},
            "no-runtime-pm": {BUSY: rate(0)},
        },
    ),
    "MaliAppMemoryGrowing": (
        {"leak": {MEMORY: rate(5 * MIB / 3600)}},
        {
            "one-step": {MEMORY: level(50 * MIB, 300 * MIB, 100)},
            "cache": {MEMORY: f"{50 * MIB}+{MIB}x44 " * 6},
            "levelled-off": {MEMORY: rate(5 * MIB / 3600, 0, 130)},
            "leaker-ended": {MEMORY: f"0+{MIB}x{END - 5} stale"},
            "many-small-apps": {'mali_gpu_app_memory_bytes{app="other"}': rate(5 * MIB / 3600)},
        },
    ),
    "MaliSoftwareRendering": (
        {
            "llvmpipe": WENT_QUIET | {APP_CPU: rate(0.1, 0.9, 30)},
            "gpu-not-opened": WENT_QUIET | {APP_CPU: rate(0.1, 0, 30), CPU: rate(0.2, 1, 30), FRAMES: rate(60, 12, 30)},
            "after-an-update": WENT_QUIET
            | {
                APP_CPU: rate(0.1, 0.9, 30),
                'mali_system_info{release="1"}': ends(1, 30),
                'mali_system_info{release="2"}': level("_", 1, 30),
            },
        },
        {
            "screen-off": WENT_QUIET | {APP_CPU: rate(0.1, 0, 30)},
            "nightly-backup": WENT_QUIET | {CPU: rate(0.2, 1, 30), FRAMES: rate(60, 0, 30)},
            "always-hungry": WENT_QUIET | {APP_CPU: rate(0.9)},
            "more-of-both": {INFO: level(1), BUSY: rate(0.3), APP_CPU: rate(0.1, 0.9, 30)},
            "never-used-the-gpu": {INFO: level(1), BUSY: rate(0), APP_CPU: rate(0.1, 0.9, 30)},
        },
    ),
}


def test_the_configuration_and_its_example_targets_are_valid(promtool, tmp_path):
    folder = shutil.copytree(PROMETHEUS, tmp_path / "prometheus")
    shutil.copy(folder / "targets/boards.yml.example", folder / "targets/boards.yml")
    output = promtool("check", "config", "--lint-fatal", folder / "prometheus.yml")
    assert "2 rule files found" in output


def test_each_alert_fires_for_its_fault_and_for_nothing_else(promtool, tmp_path):
    series, firing = {}, {}
    for alert, (raising, quiet) in CASES.items():
        for name, board in (raising | quiet).items():
            series |= on_board(name, board, site="north", job="node" if name == "other-job" else "mali")
        firing |= {labels(alertname=alert, instance=name, site="north"): 1 for name in raising}
    query = 'count by (alertname, instance, site) (ALERTS{alertstate="firing"})'
    check_rules(promtool, tmp_path, [RECORDING, ALERTS], series, [expect(query, END, firing)])


def test_each_alert_has_cases_advice_and_a_row_in_the_manual():
    manual = (ROOT / "docs/fleet.md").read_text()
    assert {rule["alert"] for rule in rules(ALERTS)} == CASES.keys()
    for rule in rules(ALERTS):
        assert all(CASES[rule["alert"]])
        assert "$labels.instance" in rule["annotations"]["summary"]
        assert len(rule["annotations"]["description"].splitlines()) >= 2
        assert f"| `{rule['alert']}` | {rule['labels']['severity']} |" in manual


def test_a_collector_fails_for_every_broken_reason_but_a_missing_privilege():
    broken = re.findall(r'"(\w+)", BROKEN', (ROOT / "collectors/problems.def").read_text())
    (listed,) = re.findall(r'reason=~"(.*)"', ALERTS.read_text())
    assert set(listed.split("|")) == set(broken) - {"no_permission"}


def test_fleet_ratios_are_ratios_of_sums_and_keep_target_labels(promtool, tmp_path):
    def board(busy, observed, bytes_each_way, pixels):
        return {
            INFO: level(1),
            BUSY: rate(busy),
            CAPACITY: rate(busy / 2),
            THROTTLED: rate(busy / 4),
            "mali_gpu_hwcnt_observed_seconds_total": rate(observed),
            'mali_gpu_bus_bytes_total{direction="read"}': rate(bytes_each_way),
            'mali_gpu_bus_bytes_total{direction="write"}': rate(bytes_each_way),
            "mali_gpu_pixels_total": rate(pixels),
            'mali_gpu_shader_threads_total{engine="fragment"}': rate(100 * busy),
            'mali_gpu_shader_threads_total{engine="vertex_compute"}': rate(999),
        }

    only_pixels = {INFO: level(1), "mali_gpu_pixels_total": rate(60), "mali_gpu_hwcnt_observed_seconds_total": rate(1)}
    series = (
        on_board("a", board(0.8, 1, 100, 30), site="north")
        | on_board("b", board(0.4, 0.25, 400, 10), site="north")
        | on_board("c", only_pixels, site="north")
        | on_board("asleep", board(0, 0, 0, 0), site="south")
    )
    north, south = (
        labels(job="mali", site=site, model="Mali-G52", driver="panfrost", release="(unknown)")
        for site in ("north", "south")
    )
    wanted = {
        "fleet:mali_gpus:count": {north: 3, south: 1},
        "fleet:mali_gpu_busy:ratio_rate5m": {north: 0.6, south: 0},
        "fleet:mali_gpu_capacity_used:ratio_rate5m": {north: 0.3, south: 0},
        "fleet:mali_gpu_throttled:ratio_rate5m": {north: 0.15, south: 0},
        "fleet:mali_gpu_bus_bytes_per_observed_second:ratio_rate5m": {north: 1000 / 1.25},
        "fleet:mali_gpu_pixels_per_observed_second:ratio_rate5m": {north: 100 / 2.25},
        "fleet:mali_gpu_bus_bytes_per_pixel:ratio_rate5m": {north: 1000 / 40},
        "fleet:mali_gpu_overdraw:ratio_rate5m": {north: 120 / 40},
    }
    assert wanted.keys() == {rule["record"] for rule in rules(RECORDING) if rule["record"].startswith("fleet:")}
    check_rules(promtool, tmp_path, [RECORDING], series, [expect(name, 10, found) for name, found in wanted.items()])


def test_joins_survive_a_change_that_leaves_both_info_series_visible(promtool, tmp_path):
    old, new = "1x9", "_x10 1x20"  # No stale marker ends the old series.
    board = {
        BUSY: rate(0.5),
        'mali_gpu_info{model="Mali-G610",driver="kbase"}': old,
        'mali_gpu_info{model="Mali-G610",driver="panthor"}': new,
        'mali_gpu_busy_source_info{source="driver"}': old,
        'mali_gpu_busy_source_info{source="fdinfo"}': new,
        'mali_system_info{kernel="5.10",release="1"}': old,
        'mali_system_info{kernel="6.12",release="2"}': new,
        'gpu:mali_gpu:info{gpu="0",release="recorded before a restart"}': "_x3 1",
    }
    query = "sum by (driver, source, release) (gpu:mali_gpu_busy_seconds:rate5m)"
    expected = [
        expect(query, 7, {labels(driver="kbase", source="driver", release="1"): 0.5}),
        expect(query, 10, {labels(driver="panthor", source="fdinfo", release="(settling)"): 0.5}),
        expect(query, 14, {labels(driver="panthor", source="fdinfo", release="(settling)"): 0.5}),
        expect(query, 16, {labels(driver="panthor", source="fdinfo", release="2"): 0.5}),
    ]
    check_rules(promtool, tmp_path, [RECORDING], on_board("a", board), expected)


def test_a_board_counts_once_while_its_target_labels_change(promtool, tmp_path):
    def board(alive, busy):
        return {INFO: alive, "mali_system_info": alive, BUSY: busy}

    series = on_board("a", board("1x9 stale", "0+30x9 stale"), release="1")
    series |= on_board("a", board("_x10 1x20", "_x10 300+30x20"), release="2")
    query = "count by (release) (gpu:mali_gpu_busy_seconds:rate5m)"
    releases = {9: "1", 11: "(settling)", 16: "2"}
    expected = [expect(query, minute, {labels(release=name): 1}) for minute, name in releases.items()]
    check_rules(promtool, tmp_path, [RECORDING], series, expected)
