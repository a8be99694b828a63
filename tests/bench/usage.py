"""What processes have cost, from /proc, and a scraper that behaves as Prometheus does."""

import gzip
import http.client
from pathlib import Path

ACCEPT = (
    "application/openmetrics-text;version=1.0.0;q=0.5,application/openmetrics-text;version=0.0.1;q=0.4,"
    "text/plain;version=0.0.4;q=0.3,*/*;q=0.2"
)


def _schedstat(pids, field):
    files = [file for pid in pids for file in Path(f"/proc/{pid}/task").glob("*/schedstat")]
    return sum(int(file.read_text().split()[field]) for file in files)


def cpu_ns(*pids):
    return _schedstat(pids, 0)


def own_memory(*pids):
    """Bytes that would be freed if they ended: no library's code, and shared memory once."""
    lines = [line.split() for pid in pids for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()]
    return 1024 * sum(int(line[1]) for line in lines if line[0] in ("Pss_Anon:", "Pss_Shmem:"))


def times_less(ours, theirs, goal):
    return f"{theirs / ours:.1f}x (goal {goal}x: {'met' if theirs / ours >= goal else 'MISSED'})"


class Scraper:
    """One connection to loopback, kept alive."""

    def __init__(self, port):
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)

    def scrape(self, packed=True):
        self.ask(packed)
        return self.answer()

    def ask(self, packed=True):
        headers = {"Accept": ACCEPT, "Accept-Encoding": "gzip" if packed else "identity"}
        self.connection.request("GET", "/metrics", headers=headers)

    def answer(self):
        response = self.connection.getresponse()
        body = response.read()
        assert response.status == 200
        return gzip.decompress(body) if response.headers["Content-Encoding"] == "gzip" else body


def count_series(body):
    return sum(not line.startswith(b"#") for line in body.splitlines() if line)
