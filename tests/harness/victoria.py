"""Real VictoriaMetrics programs."""

from __future__ import annotations

from pathlib import Path

from .build import unpack_packages
from .process import Server, free_port
from .prometheus import QueryServer


def victoria_program(name: str) -> Path:
    return unpack_packages("sid", "victoria-metrics") / "usr/bin" / name


class VictoriaMetrics(QueryServer):
    """The single-node server. It never answers from a cache."""

    def __init__(self, folder: Path, *flags: str):
        port = free_port()
        ours = [f"-httpListenAddr=127.0.0.1:{port}", f"-storageDataPath={folder / 'data'}", "-search.disableCache"]
        super().__init__([victoria_program("victoria-metrics"), *ours, *flags], folder / "log", port)


class Vmalert(Server):
    """Evaluates rules on `server` and writes their results back to it."""

    def __init__(self, folder: Path, server: VictoriaMetrics, *flags: str):
        port = free_port()
        urls = [f"-{role}.url=http://{server.address}" for role in ("datasource", "remoteWrite")]
        ours = [f"-httpListenAddr=127.0.0.1:{port}", "-notifier.blackhole", *urls]
        super().__init__([victoria_program("vmalert"), *ours, *flags], folder / "vmalert.log", port)
