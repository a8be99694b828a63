"""Benchmarks are pytest files named bench_*.py. They fill a table, and fail only if they cannot measure."""

import pytest

from peers import Peers

_rows = []


@pytest.fixture
def table():
    """table(section, measure, *cells) adds a row to what is printed at the end."""
    return lambda section, *cells: _rows.append((section, [str(cell) for cell in cells]))


@pytest.fixture
def peers(unpack, tmp_path):
    started = Peers(unpack, tmp_path)
    yield started
    started.stop()


def pytest_terminal_summary(terminalreporter):
    for section in dict.fromkeys(section for section, _ in _rows):
        rows = [cells for name, cells in _rows if name == section]
        widths = [max(len(row[i]) for row in rows if i < len(row)) for i in range(max(map(len, rows)))]
        terminalreporter.write_line(f"\n{section}")
        for row in rows:
            terminalreporter.write_line("  " + "  ".join(map(str.ljust, row, widths)).rstrip())
    terminalreporter.write_line("")
