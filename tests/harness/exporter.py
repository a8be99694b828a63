"""The service, running on the host."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from .metrics import Metrics
from .process import Server, free_port, wait_until


class Exporter(Server):
    """Listens on a free port of loopback and has its own runtime directory, unless `flags` differ.

    `prefix` is a command to run it under. Other keywords go to subprocess.Popen.
    """

    def __init__(
        self,
        binary: Path,
        folder: Path,
        *flags: str,
        port: int = 0,
        prefix: Sequence[str] = (),
        **popen: Any,
    ):
        port = port or free_port()
        given = dict(flag.partition("=")[::2] for flag in flags)
        self.runtime = Path(given.get("--path.runtime", folder / "run"))
        defaults = {"--web.listen-address": f"127.0.0.1:{port}", "--path.runtime": self.runtime}
        added = [f"{name}={value}" for name, value in defaults.items() if name not in given]
        super().__init__([*prefix, binary, *added, *flags], folder / "log", port, **popen)

    def scrape(self, path: str = "/metrics") -> Metrics:
        response = self.get(path)
        assert response.status == 200, f"{response.status} {response.text}\n{self.log}"
        return Metrics(response.text)

    def scrape_until(self, wanted: Callable[[Metrics], object], timeout: float = 30) -> Metrics:
        """The first scrape for which `wanted` is true."""
        last = ""

        def probe() -> Metrics | None:
            nonlocal last
            metrics = self.scrape()
            last = metrics.text
            return metrics if wanted(metrics) else None

        try:
            return wait_until(probe, "the wanted metrics", timeout)
        except AssertionError:
            print(f"The last scrape:\n{last}")
            raise

    def children(self) -> list[int]:
        """The ids of the processes that it has started, such as the HTTP process."""
        found = []
        for stat in Path("/proc").glob("[0-9]*/stat"):
            try:
                parent = int(stat.read_bytes().rpartition(b")")[2].split()[1])
            except OSError:
                continue
            if parent == self.pid:
                found.append(int(stat.parent.name))
        return found
