"""A thousand boards on Prometheus, and then on VictoriaMetrics. It takes a quarter of an hour.

FLEET_BOARDS and FLEET_SECONDS in the environment change its size.
"""

import itertools
import json
import os
import re
import time
from pathlib import Path

import pytest

from harness import Metrics, Prometheus, wait_until
from harness.dashboards import Dashboard
from harness.remote_write import remote_write
from harness.scale import CAPTURES, ENGINES, running, start_replays, watching
from harness.victoria import VictoriaMetrics
from usage import ACCEPT, count_series, cpu_ns

BOARDS = int(os.environ.get("FLEET_BOARDS", 1000))
SECONDS = int(os.environ.get("FLEET_SECONDS", 300))
BOARDS_A_PROCESS = 10
SCRAPE_SECONDS, RULE_SECONDS, DAY = 15, 60, 86400
SCRAPES = "Fleet: one scrape"


@pytest.fixture(scope="module")
def exporters(start_module_exporter):
    return start_replays(start_module_exporter, max(len(CAPTURES), BOARDS // BOARDS_A_PROCESS))


def goal(met):
    return "(met)" if met else "(MISSED)"


def peak_memory(pid):
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def slowest_query(ask):
    """Asks each query of the Fleet dashboard once, one after another, with no warming up."""
    dashboard, times, filled = Dashboard("fleet"), [], 0
    for panel in dashboard.panels:
        for target in panel["targets"]:
            began = time.monotonic()
            filled += bool(ask(dashboard, panel, target))
            times.append((time.monotonic() - began, panel["title"]))
    seconds, title = max(times)
    return (f"slowest {seconds:.3f} s {goal(seconds < 1)}: {title}; "
            f"all {len(times)} in {sum(taken for taken, _ in times):.2f} s, {filled} with data")


def as_range(server, seconds, step):
    def ask(dashboard, _, target):
        now = time.time()
        query = dashboard.fill(target["expr"])
        return server.api("query_range", query=query, start=now - seconds, end=now, step=step)["result"]

    return ask


def prometheus_storage(server, folder):
    """Samples, their bytes and the index's bytes, in a block made of all that it holds."""
    name = json.loads(server.get("/api/v1/admin/tsdb/snapshot", method="POST").body)["data"]["name"]
    blocks = list((folder / "data/snapshots" / name).iterdir())
    samples = sum(json.loads((block / "meta.json").read_text())["stats"]["numSamples"] for block in blocks)
    chunks = sum(file.stat().st_size for block in blocks for file in block.glob("chunks/*"))
    return samples, chunks, sum((block / "index").stat().st_size for block in blocks)


def victoria_storage(server, _):
    """The same, after a merge: until then each few seconds' samples have their own block."""
    for action in ("flush", "merge"):
        assert server.get(f"/internal/force_{action}").status == 200
        time.sleep(6)
    wait_until(lambda: "forced merge for partition_prefix=\"\" has been successfully" in server.log, "the merge", 120)
    metrics = Metrics("\n".join(re.findall(r"^vm_(?:rows|data_size_bytes)\{.*", server.get("/metrics").text, re.M)))

    def total(name, part):
        return sum(value for kind, value in metrics.by(name, "type").items() if kind.startswith(part))

    return total("vm_rows", "storage"), total("vm_data_size_bytes", "storage"), total("vm_data_size_bytes", "indexdb")


def dashboard_series(server):
    """The last minutes of every series that the Fleet dashboard reads now."""
    queries = " ".join(target["expr"] for panel in Dashboard("fleet").panels for target in panel["targets"])
    names = set(server.api("label/__name__/values")) & set(re.findall(r"[\w:]+", queries))
    live = {frozenset(labels.items()) for name in names for labels, _ in server.query(name)}
    found = [series for name in names for series in server.api("query", query=f"{name}[5m]")["result"]]
    return [
        (series["metric"], [float(value) for _, value in series["values"]])
        for series in found
        if frozenset(series["metric"].items()) in live
    ]


def plant_history(server, history, seconds):
    """Repeats each series' values, at the rate at which it is scraped or recorded, up to now."""
    now = int(time.time())
    for start in range(now - seconds, now, 600):
        def samples(labels, values):
            step = RULE_SECONDS if ":" in labels["__name__"] or labels["__name__"] == "ALERTS" else SCRAPE_SECONDS
            return zip(range(1000 * (start + step), 1000 * (start + 600) + 1, 1000 * step), itertools.cycle(values))

        assert remote_write(server.port, [(labels, samples(labels, values)) for labels, values in history]) == 204


def default_range_rows(engine, folder, history):
    folder.mkdir()
    if engine == "Prometheus":
        server = Prometheus(3, folder, {"global": {}}, "--web.enable-remote-write-receiver")
    else:
        server = VictoriaMetrics(folder)
    seconds = Dashboard("fleet").seconds
    with running(server, "/-/ready"):
        plant_history(server, history, seconds)
        wait_until(lambda: server.query("count(gpu:mali_gpu:info)"), "the planted series")
        time.sleep(5)
        as_grafana = slowest_query(lambda dashboard, panel, target: dashboard.run(server, panel, target))
        return [(f"Queries as Grafana asks, {seconds // 3600} h planted", as_grafana),
                ("The same, all as range queries", slowest_query(as_range(server, seconds, seconds // 300)))]


def test_a_scrape(exporters, table):
    time.sleep(30)
    earlier = [set(exporter.scrape().text.splitlines()) for exporter in exporters[: len(CAPTURES)]]
    time.sleep(SCRAPE_SECONDS)
    table(SCRAPES, "", "series", f"changed in {SCRAPE_SECONDS} s", "bytes", "with gzip")
    for capture, exporter, lines in zip(CAPTURES, exporters, earlier):
        changed = set(exporter.scrape().text.splitlines()) - lines
        plain, packed = (exporter.get("/metrics", {"Accept": ACCEPT, "Accept-Encoding": coding}).body
                         for coding in ("identity", "gzip"))
        table(SCRAPES, capture.stem, count_series(plain), len(changed), len(plain), len(packed))


@pytest.mark.parametrize("engine", ENGINES)
def test_a_fleet(engine, exporters, tmp_path, table):
    def row(*cells):
        table(f"Fleet: {engine}, {BOARDS} targets on {len(exporters)} exporters for {SECONDS} s", *cells)

    with watching(engine, tmp_path / "live", exporters, BOARDS) as watcher:
        server, pids = watcher.server, {watcher.server.pid, watcher.ruler.pid}
        wait_until(lambda: time.sleep(1) or server.value("count(up)", 120) == BOARDS, "every target", 120)
        before = cpu_ns(*pids)
        time.sleep(SECONDS)
        cores = (cpu_ns(*pids) - before) / 1e9 / SECONDS
        memory = sum(map(peak_memory, pids))
        row("Host", f"{os.cpu_count()} CPUs, five-minute load {os.getloadavg()[1]:.1f}")

        made, failed = watcher.scrapes()
        fewest = server.value("min(count_over_time(up[1h]))")
        slowest = server.value("max(max_over_time(scrape_duration_seconds[1h]))")
        row("Scrapes", f"{made}, {failed} failed {goal(not failed)}; at least {fewest:.0f} of each target; "
            f"slowest {slowest:.2f} s")
        row("Rules that fail", watcher.rule_errors() or "none")
        watcher.wait_for_boards(BOARDS)
        row("Queries, all as range queries", slowest_query(as_range(server, SECONDS, SCRAPE_SECONDS)))

        scraped = server.value('count({job="mali", __name__!~".+:.+|ALERTS.*"})') / BOARDS
        recorded = server.value('count({__name__=~".+:.+|ALERTS.*"})') / BOARDS
        row("Series a board", f"{scraped:.0f} scraped, {recorded:.0f} from rules")
        row("Server", f"{cores:.3f} cores; peak memory {memory / 1e6:.0f} MB, "
            f"{memory / BOARDS / (scraped + recorded):.0f} bytes a series")

        history = dashboard_series(server)
        storage = prometheus_storage if engine == "Prometheus" else victoria_storage
        samples, sample_bytes, index_bytes = storage(server, tmp_path / "live")
        a_day = DAY * (scraped / SCRAPE_SECONDS + recorded / RULE_SECONDS) * sample_bytes / samples
        a_day += index_bytes / BOARDS
        row("Storage", f"{sample_bytes / samples:.2f} bytes a sample, {index_bytes / BOARDS:.0f} of index a board; "
            f"{a_day / 1e6:.2f} MB a board a day")

    for name, result in default_range_rows(engine, tmp_path / "planted", history):
        row(name, result)
    for boards in (10_000, 100_000):
        row(f"In proportion, {boards:,} boards",
            f"{boards * (scraped + recorded) / 1e6:.1f} M series, {cores * boards / BOARDS:.1f} cores, "
            f"{memory * boards / BOARDS / 1e9:.0f} GB of memory, {a_day * boards / 1e9:.0f} GB a day")
