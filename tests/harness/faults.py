"""What must hold after any fault, judged from scrapes taken all through it."""

from __future__ import annotations

import collections
import contextlib
import http.client
import re
import threading
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from .build import ROOT
from .exporter import Exporter
from .metrics import Metrics
from .process import wait_until

PROBLEM = "mali_exporter_collector_problem"
LACKING = re.findall(r'"(\w+)", LACKING', (ROOT / "collectors/problems.def").read_text())
# Two intervals of a second and 3 s, and a second for the scrape itself.
LONGEST_FREEZE = 6


@dataclass
class Scrape:
    began: float
    ended: float
    metrics: Metrics | None  # None unless the answer was 200


def reasons(metrics: Metrics) -> set[str]:
    """As the log has them: "hwcnt: in_use"."""
    return {f"{s.labels['collector']}: {s.labels['reason']}" for s in metrics.select(PROBLEM)}


def _complaints(metrics: Metrics, told: Collection[str]) -> set[str]:
    """What a board lacks is no fault, and is logged again whenever a GPU's collectors start."""
    return {r for r in reasons(metrics) if r in told or r.partition(": ")[2] not in LACKING}


def _still_wrong(before: Metrics, after: Metrics, told: Collection[str]) -> set[object]:
    lost = {series for series in before.series - after.series if series[0] != PROBLEM}
    return {*lost, *(_complaints(after, told) - (reasons(before) - set(told)))}


def _assert_no_total_fell(answers: Sequence[Metrics]) -> None:
    latest: dict[object, float] = {}
    for sample in (sample for metrics in answers for sample in metrics.samples):
        if sample.name.endswith(("_total", "_count", "_sum", "_bucket")):
            series = (sample.name, *sorted(sample.labels.items()))
            assert sample.value >= latest.get(series, 0), f"{series} fell from {latest[series]}"
            latest[series] = sample.value


def _assert_nothing_froze(scrapes: Sequence[Scrape]) -> None:
    first_seen: dict[float, float] = {}
    for scrape in scrapes:
        if scrape.metrics:
            stamp = scrape.metrics.value("mali_exporter_sample_timestamp_seconds")
            age = scrape.began - first_seen.setdefault(stamp, scrape.ended)
            assert age <= LONGEST_FREEZE, f"one sample was served for {age:.1f} s"


def assert_survived(
    scrapes: Sequence[Scrape],
    log: str,
    known: Mapping[str, tuple[float, float]],
    told: Collection[str] = (),
) -> None:
    """The first scrape is from before the fault, and the last from after it has passed.

    `known` has the least and most that a metric may read, and `told` the reasons that must show.
    """
    before, after = scrapes[0].metrics, scrapes[-1].metrics
    assert before and after, "the service did not answer"
    answers = [scrape.metrics for scrape in scrapes if scrape.metrics]
    started = "process_start_time_seconds"
    assert after.value(started) == before.value(started), "this is another service"

    _assert_no_total_fell(answers)
    _assert_nothing_froze(scrapes)
    for name, (least, most) in known.items():
        values = [sample.value for metrics in answers for sample in metrics.select(name)]
        assert name in after, f"{name} is missing"
        assert least <= min(values) and max(values) <= most, f"{name} read {values}"

    shown = set().union(*(_complaints(metrics, told) for metrics in answers))
    assert shown >= set(told)
    assert [reason for reason in told if f" {reason}: " not in log] == [], log
    complaints = [line for line in log.splitlines() if any(f" {r}: " in line for r in shown)]
    assert [line for line, count in collections.Counter(complaints).items() if count > 1] == []
    assert not _still_wrong(before, after, told)


def _try_scrape(exporter: Exporter) -> Scrape:
    began, metrics = time.monotonic(), None
    with contextlib.suppress(OSError, http.client.HTTPException):
        response = exporter.get("/metrics")
        metrics = Metrics(response.text) if response.status == 200 else None
    return Scrape(began, time.monotonic(), metrics)


@contextlib.contextmanager
def surviving(
    exporter: Exporter, known: Mapping[str, tuple[float, float]], told: Collection[str] = ()
) -> Iterator[list[Scrape]]:
    """Scrapes while the block causes a fault and ends it, awaits the recovery, and checks it all."""
    scrapes = [_try_scrape(exporter)]
    done = threading.Event()

    def keep_scraping() -> None:
        while not done.wait(0.05):
            scrapes.append(_try_scrape(exporter))

    def has_recovered() -> bool:
        exporter.assert_running()
        scrapes.append(_try_scrape(exporter))
        before, after = scrapes[0].metrics, scrapes[-1].metrics
        return bool(before and after and after.names >= set(known) and not _still_wrong(before, after, told))

    scraper = threading.Thread(target=keep_scraping)
    scraper.start()
    try:
        yield scrapes
    finally:
        done.set()
        scraper.join()
    with contextlib.suppress(AssertionError):
        wait_until(has_recovered, timeout=20)
    exporter.assert_running()
    assert_survived(scrapes, exporter.log, known, told)
