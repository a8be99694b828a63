"""Many replayed boards, watched by Prometheus or by VictoriaMetrics with the files of deploy/prometheus."""

from __future__ import annotations

import contextlib
import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from .build import ROOT
from .dashboards import Dashboard
from .exporter import Exporter
from .process import Server
from .prometheus import Prometheus, QueryServer
from .rules import PROMETHEUS
from .victoria import VictoriaMetrics, Vmalert

ENGINES = ("Prometheus", "VictoriaMetrics")
CAPTURES = sorted((ROOT / "demo").glob("*.capture"))
SITES = 20


def start_replays(start_exporter: Callable[..., Exporter], processes: int) -> list[Exporter]:
    """They take the captures in turn."""
    exporters = [start_exporter(f"--replay={CAPTURES[i % len(CAPTURES)]}") for i in range(processes)]
    for exporter in exporters:
        exporter.scrape_until(lambda metrics: "mali_gpu_busy_ratio" in metrics)
    return exporters


def _copy_configuration(folder: Path, exporters: Sequence[Exporter], boards: int, interval: str | None) -> Path:
    shutil.copytree(PROMETHEUS, folder, ignore=shutil.ignore_patterns("targets"))
    targets = [
        {
            "targets": [exporters[i % len(exporters)].address],
            "labels": {"instance": f"board-{i:04}", "site": f"site-{i * SITES // boards}"},
        }
        for i in range(boards)
    ]
    (folder / "targets").mkdir()
    (folder / "targets/boards.json").write_text(json.dumps(targets))
    config = folder / "prometheus.yml"
    if interval:
        config.write_text(config.read_text().replace("interval: 15s", f"interval: {interval}")
                          .replace("interval: 1m", f"interval: {interval}"))
    return config


@dataclass
class Watcher:
    """The server to query, and the one that evaluates rules: for Prometheus, itself."""

    server: QueryServer
    ruler: Server

    def scrapes(self) -> tuple[int, int]:
        """How many were made, and how many of them failed."""
        made = self.server.value("sum(count_over_time(up[1h]))")
        return int(made), int(self.server.value("sum(count_over_time(up[1h]) - sum_over_time(up[1h]))"))

    def rule_errors(self) -> dict[str, str]:
        groups = json.loads(self.ruler.get("/api/v1/rules").body)["data"]["groups"]
        assert groups, "no rules are loaded"
        return {rule["name"]: rule["lastError"] for group in groups for rule in group["rules"] if rule.get("lastError")}

    def wait_for_boards(self, boards: int) -> None:
        """Until the Fleet dashboard counts each board once, and each has a busy rate."""
        counted = Dashboard("fleet").query("Boards", "boards")
        self.server.value(f"{counted} == {boards} and count(gpu:mali_gpu_busy_seconds:rate5m) == {boards}", 240)


@contextlib.contextmanager
def running(server: Server, ready: str) -> Iterator[None]:
    try:
        server.wait_ready(ready)
        yield
        server.assert_running()
    finally:
        server.stop(120)
        print(f"--- log of {server.process.args!r}\n{server.log[-5000:]}")


@contextlib.contextmanager
def watching(
    engine: str, folder: Path, exporters: Sequence[Exporter], boards: int, interval: str | None = None
) -> Iterator[Watcher]:
    """`interval` replaces those of scrapes and rules, and VictoriaMetrics's wait for late samples."""
    config = _copy_configuration(folder, exporters, boards, interval)
    if engine == "Prometheus":
        prometheus = Prometheus(3, folder, config, "--web.enable-admin-api")
        with running(prometheus, "/-/ready"):
            yield Watcher(prometheus, prometheus)
        return

    flags = [f"-promscrape.config={config}", "-promscrape.config.strictParse=false"]
    rule_flags = [f"-rule={folder}/rules/*.yml"]
    if interval:
        flags += [f"-search.latencyOffset={interval}"]
        rule_flags += [f"-{name}={interval}" for name in ("evaluationInterval", "rule.evalDelay")]
    victoria = VictoriaMetrics(folder, *flags)
    with running(victoria, "/health"):
        vmalert = Vmalert(folder, victoria, *rule_flags)
        with running(vmalert, "/health"):
            yield Watcher(victoria, vmalert)
