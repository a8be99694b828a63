"""Reads a capture by the description in docs/captures.md, and compares totals with its replay."""

from __future__ import annotations

import gzip
import struct
from collections.abc import Iterator
from pathlib import Path

import pytest

from .exporter import Exporter
from .metrics import Metrics

OBSERVED = "mali_gpu_hwcnt_observed_seconds_total"


def answers(path: Path) -> Iterator[tuple[str, bytes]]:
    """Each answer's question and bytes."""
    data = gzip.decompress(path.read_bytes())
    assert data[:16] == b"mali-capture\1\0\0\0"
    questions = []
    offset = 16
    while offset < len(data):
        code, length = struct.unpack_from("<cI", data, offset)
        body = data[offset + 5 : offset + 5 + length]
        offset += 5 + length
        if code == b"Q":
            questions.append(body[:-1].decode())
        elif code == b"A":
            yield questions[struct.unpack_from("<I", body)[0]], body[16:]


def board_totals(metrics: Metrics) -> dict[str, float]:
    """The totals that describe the board, and not the exporter."""
    return {
        f"{sample.name}{sample.labels}": sample.value
        for sample in metrics.samples
        if sample.name.endswith("_total")
        and not sample.name.startswith(("mali_exporter_", "process_"))
    }


def assert_replays_to(exporter: Exporter, live: Metrics) -> None:
    """At the end of loop n, every total is n times what the board had."""

    def loops(metrics: Metrics) -> float:
        return (metrics.get(OBSERVED) or 0) / live.value(OBSERVED)

    def at_end_of_loop(metrics: Metrics) -> bool:
        return loops(metrics) > 0.5 and abs(loops(metrics) - round(loops(metrics))) < 1e-7

    replayed = exporter.scrape_until(at_end_of_loop)
    count = round(loops(replayed))
    assert board_totals(replayed).keys() == board_totals(live).keys()
    for name, value in board_totals(replayed).items():
        # The clock is recorded only with answers, so the edges of a span can move a little.
        slack = 0.01 if "_seconds_total" in name else 0
        assert value / count == pytest.approx(board_totals(live)[name], rel=1e-9, abs=slack), name
    assert replayed.labels("mali_gpu_info") == live.labels("mali_gpu_info") | {"replay": "true"}
