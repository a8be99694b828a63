"""Builds and downloads what tests need, once for each test process."""

from __future__ import annotations

import fcntl
import functools
import json
import os
import subprocess
from pathlib import Path
from typing import Any

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BUILD", "build")
BOARD = ROOT / "tests/board"

_UNAVAILABLE = 77
_OUTER_MAKE = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "MAKEOVERRIDES", "T")
_HOST_COMPILER = ("CFLAGS", "CPPFLAGS", "LDFLAGS", "LDLIBS", "PKG_CONFIG")


def _run(*command: str | Path, without: tuple[str, ...] = ()) -> str:
    environment = {k: v for k, v in os.environ.items() if k not in _OUTER_MAKE + without}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    if done.returncode == _UNAVAILABLE:
        pytest.skip(done.stderr.strip())
    if done.returncode != 0:
        shown = " ".join(map(str, command))
        pytest.fail(f"{shown} failed:\n{done.stdout}{done.stderr}", pytrace=False)
    return done.stdout


def make(*arguments: str, arch: str | None = None) -> str:
    """Runs make, for the host or for the board's `arch`, while no other test does."""
    BUILD.mkdir(parents=True, exist_ok=True)
    with open(BUILD / "tests.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # Dependency files name their targets as they were spelt, so keep to one spelling.
        folder = os.path.relpath(BUILD / (arch or ""), ROOT)
        command = ("make", "-s", f"BUILD={folder}", *arguments)
        if arch is None:
            return _run(*command)
        return _run(BOARD / "cross", "--arch", arch, *command, "WERROR=1", without=_HOST_COMPILER)


@functools.cache
def native_build() -> Path:
    make()
    return BUILD / "mali-exporter"


@functools.cache
def build_board(arch: str, kernel: str = "6.12", packages: tuple[str, ...] = ()) -> None:
    extra = [word for package in packages for word in ("--package", package)]
    _run(BOARD / "build", "--arch", arch, "--kernel", kernel, *extra)


@functools.cache
def cross_build(arch: str) -> Path:
    build_board(arch)
    make(arch=arch)
    return BUILD / arch / "mali-exporter"


@functools.cache
def unpack_packages(suite: str, *packages: str) -> Path:
    """The folder that holds these packages of a Debian suite, without their dependencies."""
    return Path(_run(ROOT / "scripts/unpack-packages", suite, *packages).strip())


def read_trace(path: Path) -> Any:
    """The named tracks that Chrome DevTools' trace engine finds: their top slices, and depth."""
    folder = _run(ROOT / "scripts/fetch-trace-reader").strip()
    return json.loads(_run("node", ROOT / "tests/trace-reader/read.mjs", folder, path))
