"""Reads what `record` and `trace` write, strictly."""

from __future__ import annotations

import csv
import io
import json
from collections import defaultdict
from typing import Any

Event = dict[str, Any]


def rows_of(data: bytes) -> list[dict[str, str]]:
    assert data.endswith(b"\r\n"), "the last row is cut"
    header, *rows = csv.reader(io.StringIO(data.decode(), newline=""), strict=True)
    assert len(set(header)) == len(header)
    assert all(len(row) == len(header) for row in rows)
    return [dict(zip(header, row)) for row in rows]


def total(rows: list[dict[str, str]], column: str) -> float:
    """Fails on an empty cell."""
    return sum(float(row[column]) for row in rows)


class Trace:
    """Checks that no two runs on a track overlap, and that each wait ends where its run starts."""

    def __init__(self, text: str):
        self.events: list[Event] = json.loads(text)
        self.runs = self.select(cat="run", ph="X")
        self.frames = self.select(cat="frame")
        self.waits = self.select(cat="wait", ph="b")
        free: dict[int, int] = defaultdict(int)
        for run in sorted(self.runs, key=lambda run: (run["ts"], run["dur"])):
            assert run["ts"] >= free[run["tid"]] and run["dur"] >= 0
            free[run["tid"]] = run["ts"] + run["dur"]
        starts = {run["args"]["job"]: run["ts"] for run in self.runs}
        ends = {end["id2"]["local"]: end["ts"] for end in self.select(cat="wait", ph="e")}
        assert len(ends) == len(self.waits)
        for wait in self.waits:
            assert wait["ts"] <= ends[wait["id2"]["local"]] == starts[wait["args"]["job"]]

    def select(self, **fields: str) -> list[Event]:
        return [event for event in self.events if fields.items() <= event.items()]

    def counter(self, name: str) -> list[float]:
        return [event["args"]["value"] for event in self.select(ph="C", name=name)]
