"""tests/bench/bench_fleet.py in small, and without its clock."""

import contextlib

import pytest

from harness import wait_until
from harness.dashboards import Dashboard
from harness.scale import CAPTURES, ENGINES, start_replays, watching

pytestmark = pytest.mark.download

BOARDS = 12
FILLED_BY_ANY_REPLAY = {"Boards", "Busy", "Busiest", "Capacity used", "Each $by", "Busy, by $by", "GPUs, by release"}


@pytest.fixture(scope="module")
def watchers(start_module_exporter, tmp_path_factory):
    exporters = start_replays(start_module_exporter, len(CAPTURES))
    folder = tmp_path_factory.mktemp("scale")
    with contextlib.ExitStack() as stack:
        yield {name: stack.enter_context(watching(name, folder / name, exporters, BOARDS, "3s")) for name in ENGINES}


@pytest.mark.parametrize("engine", ENGINES)
def test_every_board_reaches_the_fleet_dashboard(watchers, engine):
    watcher, dashboard = watchers[engine], Dashboard("fleet")
    wanted = [panel for panel in dashboard.panels if panel["title"] in FILLED_BY_ANY_REPLAY]
    assert {panel["title"] for panel in wanted} == FILLED_BY_ANY_REPLAY

    watcher.wait_for_boards(BOARDS)
    for panel in wanted:
        wait_until(lambda: dashboard.run(watcher.server, panel, panel["targets"][0]), panel["title"], 60)
    for panel in dashboard.panels:
        for target in panel["targets"]:
            dashboard.run(watcher.server, panel, target)
    assert 0 < watcher.server.value("avg(gpu:mali_gpu_busy_seconds:rate5m)") < 1
    assert watcher.rule_errors() == {}
    made, failed = watcher.scrapes()
    assert made >= 2 * BOARDS and failed == 0
