"""Builds the Debian packages and the static programs."""

from __future__ import annotations

import functools
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from .build import BOARD, BUILD, ROOT, build_board

VERSION = (ROOT / "VERSION").read_text().strip()
_OUTER_BUILD = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "MAKEOVERRIDES", "T", "BUILD")

# For a guest's script. scrape_loaded NAME scrapes once every source has seen another user's load,
# and the families of the first such scrape are all there.
SCRAPE_LOADED = """
    printf '[sampling]\\ninterval = 250ms\\nwindow = 2s\\n' >>/etc/mali-exporter.conf
    scrape_loaded() {
        chmod 666 /dev/dri/renderD128
        /usr/bin/setpriv --reuid=65534 --regid=65534 --clear-groups gpu-load -d 60 -t 900 >/dev/null &
        local load=$!
        wait_until 120 has_everything "$1"
        kill $load
    }
    has_everything() {
        scrape "$1"
        for metric in pixels_total bus_bytes_per_second busy_peak_ratio 'busy_source_info.*"jobs"' resets_total \\
            'app_busy_seconds_total.*gpu-load' 'app_memory_bytes.*gpu-load' hwcnt_coverage_ratio; do
            grep -q "^mali_gpu_$metric" "$1.prom" || return
        done
        [ -e reference.families ] || grep '^# TYPE' "$1.prom" >reference.families
        ! grep '^# TYPE' "$1.prom" | grep -vxF -f - reference.families >missing.log
    }
"""


def run(*command: str | Path, **variables: str) -> str:
    """Runs a command at the top of the checkout, as if no make had started the tests."""
    environment = {k: v for k, v in os.environ.items() if k not in _OUTER_BUILD} | variables
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, f"{command} failed:\n{done.stdout}{done.stderr}"
    return done.stdout


def _make(target: str, arch: str | None, *options: str, **variables: str) -> Path:
    command: list[str | Path] = ["make", "-s", target, f"BUILD={BUILD / 'packages'}", *options]
    if arch:
        build_board(arch)
        command = [BOARD / "cross", "--arch", arch, *command, f"ARCH={arch}"]
    return Path(run(*command, **variables).splitlines()[-1])


def build_deb(arch: str | None = None, quick: bool = False) -> Path:
    if not shutil.which("dh"):
        pytest.skip("needs `scripts/install-dependencies package` on Debian or Ubuntu")
    return _make("deb", arch, DEB_BUILD_OPTIONS="parallel=1" + " noopt" * quick)


@functools.cache
def build_static(arch: str) -> Path:
    run("scripts/install-dependencies", "static")
    return _make("static", arch, "WERROR=1")


def lintian(deb: Path) -> str:
    """Its errors and warnings."""
    return run("lintian", "--fail-on=error,warning", deb)
