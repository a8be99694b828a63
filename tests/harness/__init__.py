"""What the end-to-end and board tests share. The fixtures are in ../conftest.py."""

from .board import Board, Guest
from .build import ROOT, cross_build, make
from .exporter import Exporter
from .fakeroot import FakeRoot
from .metrics import Metrics
from .process import Server, free_port, http_get, wait_until
from .prometheus import Prometheus, Promtool

__all__ = [
    "ROOT",
    "Board",
    "Exporter",
    "FakeRoot",
    "Guest",
    "Metrics",
    "Prometheus",
    "Promtool",
    "Server",
    "cross_build",
    "free_port",
    "http_get",
    "make",
    "wait_until",
]
