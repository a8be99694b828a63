"""The Compare dashboard's own queries, on a rollout that makes every board worse and the mean better."""

from harness.dashboards import Dashboard
from harness.rules import RECORDING, check_rules, expect, labels, on_board, total

ROLLOUT, END = 40, 80
WORSE = 1.25
SLOW = {"model": "Mali-T860", "driver": "panfrost", "source": "jobs"}
FAST = {"model": "Mali-G610", "driver": "panthor", "source": "fdinfo"}
NEW_MODEL = FAST | {"model": "Mali-G720"}
OTHER_SOURCE = SLOW | {"source": "sampling"}


def board(kind, busy, before, after):
    """Runs one release until the rollout and one after it. Before that, None is a board not yet installed."""
    skipped = 0 if before else ROLLOUT + 1
    factors = [(ROLLOUT, 1)] * bool(before) + [(END - ROLLOUT, WORSE if after == "2" else 1)]

    def counter(rate, effect=lambda factor: factor):
        return "_ " * skipped + total(*((minutes, rate * effect(factor)) for minutes, factor in factors))

    def gauge(value):
        return "_ " * skipped + " ".join(f"{value(factor)} " * minutes for minutes, factor in [(1, 1)] + factors)

    present = gauge(lambda _: 1)
    releases = {after: present}
    if before and before != after:
        # No stale marker, so both are visible for five minutes.
        releases = {before: f"1x{ROLLOUT}", after: f"_x{ROLLOUT + 1} 1x{END}"}
    return {f"mali_system_info{labels(release=name)}": values for name, values in releases.items()} | {
        f"mali_gpu_info{labels(model=kind['model'], driver=kind['driver'])}": present,
        f"mali_gpu_busy_source_info{labels(source=kind['source'])}": present,
        "mali_gpu_busy_seconds_total": counter(busy),
        "mali_gpu_capacity_used_seconds_total": counter(busy / 2),
        # The counters see half as much of the new release, whose plain rate of bytes therefore falls.
        "mali_gpu_hwcnt_observed_seconds_total": counter(1, lambda factor: 1 if factor == 1 else 0.5),
        'mali_gpu_bus_bytes_total{direction="read"}': counter(1000 * busy, lambda f: 1 if f == 1 else 0.5 * f),
        "mali_gpu_memory_bytes": gauge(lambda factor: 1000 * busy * factor),
        "mali_gpu_temperature_celsius": gauge(lambda factor: 60 if factor == 1 else 63),
        'mali_cpu_busy_seconds_total{cpu="0"}': counter(busy, lambda _: 1),
        'mali_display_frames_total{display="0"}': counter(60, lambda factor: 1 / factor),
    }


# Release 1 runs mostly on slow boards, and release 2 mostly on fast ones.
FLEET = (
    {f"slow-waiting-{i}": board(SLOW, 0.6, "1", "1") for i in range(4)}
    | {"slow-updated": board(SLOW, 0.6, "1", "2"), "other-source": board(OTHER_SOURCE, 0.9, "1", "1")}
    | {"fast-waiting": board(FAST, 0.16, "1", "1"), "fast-updated": board(FAST, 0.16, "1", "2")}
    | {f"fast-new-{i}": board(FAST, 0.16, None, "2") for i in range(4)}
    | {"new-model": board(NEW_MODEL, 0.04, None, "2")}
)
SERIES = {key: values for name, own in FLEET.items() for key, values in on_board(name, own, site="north").items()}


def changes(compare, title, factor):
    costs = {name: factor - 1 for name in ("Capacity used", "Busy", "Bandwidth", "GPU memory")}
    wanted = costs | {"CPU time": 0, "Frames": 1 / factor - 1}
    return [expect(compare.query(title, name), END, {"{}": value}) for name, value in wanted.items()]


def counts(compare, title, wanted):
    return [expect(compare.query(title, name), END, {"{}": value}) for name, value in wanted.items()]


def test_like_with_like_finds_the_regression_that_the_pooled_mean_hides(promtool, tmp_path):
    compare = Dashboard("compare", baseline="1", candidate="2", __range="70m")
    slow, fast, new_model, other_source = (labels(**kind) for kind in (SLOW, FAST, NEW_MODEL, OTHER_SOURCE))
    columns = {
        "Candidate boards": {slow: 1, fast: 5, new_model: 1},
        "Baseline boards": {slow: 5, fast: 2, other_source: 1},
        "Candidate capacity": {slow: 0.375, fast: 0.1, new_model: 0.025},
        "Baseline capacity": {slow: 0.3, fast: 0.08, other_source: 0.45},
        "Capacity change": {slow: 0.25, fast: 0.25},
        "Busy change": {slow: 0.25, fast: 0.25},
        "Warmer by": {slow: 3, fast: 3},
    }
    boards = {"Baseline": 8, "Candidate": 7, "Candidate, with a like baseline": 6, "Ran both": 2}
    pooled = [compare.query("All boards pooled, which can mislead", name) for name in ("Capacity used", "Busy")]
    side_by_side = compare.query("Change in busy time, while both releases ran", "{{model}} {{driver}} {{source}}")
    expected = [
        *(expect(f"({query}) < bool -0.5", END, {"{}": 1}) for query in pooled),
        *changes(compare, "Like with like", WORSE),
        *changes(compare, "The same boards, before and after", WORSE),
        *counts(compare, "Boards compared", boards),
        *(expect(compare.query("Each kind of GPU", name), END, rows) for name, rows in columns.items()),
        expect(side_by_side, ROLLOUT + 3, {}),
        expect(side_by_side, ROLLOUT + 6, {slow: 0.25, fast: 0.25}),
    ]
    check_rules(promtool, tmp_path, [RECORDING], SERIES, expected)


def test_each_board_against_its_past_finds_the_updated_ones(promtool, tmp_path):
    everything = Dashboard("compare", ago="45m", __range="25m")
    fast_only = Dashboard("compare", ago="45m", __range="25m", model="Mali-G610")
    kinds = {name: SLOW for name in FLEET if name.startswith("slow")}
    kinds |= {"fast-waiting": FAST, "fast-updated": FAST, "other-source": OTHER_SOURCE}
    rises = {"slow-updated": 0.15, "fast-updated": 0.04}
    rows = {labels(instance=name, gpu="0", **kind): rises.get(name, 0) for name, kind in kinds.items()}
    expected = [
        *counts(everything, "Boards compared with themselves", {"Now": 13, "In both periods": 8}),
        *counts(fast_only, "Each board against itself", {"Busy": 0.125, "Capacity used": 0.125}),
        expect(everything.query("Busy: the boards that rose most", "Rise"), END, rows),
    ]
    check_rules(promtool, tmp_path, [RECORDING], SERIES, expected)
