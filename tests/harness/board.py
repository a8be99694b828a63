"""Runs shell scripts on the virtual board, with the exporter and guest.sh at hand."""

from __future__ import annotations

import contextlib
import re
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from .build import BOARD, build_board, cross_build
from .metrics import Metrics
from .process import Server, free_port, wait_until

_KERNEL_TROUBLE = re.compile(r"WARNING:|BUG:|Oops|Internal error:|Kernel panic|Unable to handle")


class Guest(Server):
    """A booted board. `folder` is the script's working directory, /share."""

    def __init__(self, folder: Path, options: Sequence[str], port: int, timeout: float):
        self.folder = folder / "share"
        self._console = folder / "console"
        self._timeout = timeout
        command = [
            *(str(BOARD / "run"), *options, "--share", str(self.folder)),
            *("--console", str(self._console), "--timeout", str(timeout)),
            *("--", ". ./guest.sh; . ./script.sh"),
        ]
        super().__init__(command, folder / "output", port)

    @property
    def output(self) -> str:
        """What the script has printed, on both streams."""
        return self.log

    @property
    def console(self) -> str:
        return self._console.read_text(errors="replace") if self._console.exists() else ""

    def text(self, name: str) -> str:
        return (self.folder / name).read_text()

    def metrics(self, name: str) -> Metrics:
        """What `scrape NAME` saved."""
        return Metrics(self.text(f"{name}.prom"))

    def seconds_between(self, first: str, second: str) -> float:
        """The guest's time from one `scrape` to another."""
        return float(self.text(f"{second}.time")) - float(self.text(f"{first}.time"))

    def wait_for(self, name: str) -> None:
        """Waits until the script has made this file."""

        def exists() -> bool:
            ended = self.process.poll() is not None
            found = (self.folder / name).exists()
            assert found or not ended, f"the script ended without making {name}"
            return found

        wait_until(exists, f"the guest's {name}", self._timeout)

    def signal(self, name: str) -> None:
        """Ends the script's `wait_for_host NAME`."""
        (self.folder / name).touch()

    def finish(self) -> None:
        """Waits for the end of the script, which must succeed."""
        status = self.process.wait()
        assert status == 0, f"the guest's script ended with {status}"

    def report(self) -> str:
        logs = sorted(self.folder.glob("*.log"))
        parts = {"output": self.output, "console": self.console}
        parts |= {log.name: log.read_text(errors="replace") for log in logs}
        return "".join(f"--- {name} ({self.folder})\n{text}\n" for name, text in parts.items())


def _run_options(options: Mapping[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if isinstance(value, Mapping):
            value = [f"{key}={setting}" for key, setting in value.items()]
        if value is True:
            yield flag
        elif value is not False and value is not None:
            for item in value if isinstance(value, (list, tuple)) else [value]:
                yield from (flag, str(item))


def _fill_share(share: Path, files: Mapping[str, Path | str | bytes]) -> None:
    for name, content in files.items():
        (share / name).parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, Path):
            (share / name).write_bytes(content.encode() if isinstance(content, str) else content)
        elif content.is_dir():
            shutil.copytree(content, share / name)
        else:
            shutil.copy(content, share / name)


class Board:
    def __init__(self, new_folder: Callable[[], Path]):
        self._new_folder = new_folder

    def run(self, script: str, *, real_time: bool = False, **options: Any) -> Guest:
        """Runs the script to its end, in simulated time. The options are those of start()."""
        simulated = not real_time and not options.get("icount")
        with self.start(script, simulated_time=simulated, **options) as guest:
            guest.finish()
        return guest

    @contextlib.contextmanager
    def start(
        self,
        script: str,
        *,
        arch: str = "arm64",
        userland: str | None = None,
        kernel: str = "6.12",
        packages: Sequence[str] = (),
        files: Mapping[str, Path | str | bytes] | None = None,
        exporter: Path | bool = True,
        forward: int | None = None,
        timeout: float = 300,
        allow_kernel_warnings: bool = False,
        **options: Any,
    ) -> Iterator[Guest]:
        """Runs the script, under `set -e`, in real time, until the block is left.

        `files` are put beside the script. `exporter` is another binary to use, or False for none.
        `forward` is a port of the guest, reached at the guest's `address`. Other keywords are
        options of tests/board/run: gpu="g52", systemd=True, set={"rate-scale": 10}, driver_args="".
        """
        userland = userland or arch
        build_board(arch, kernel)
        build_board(userland, kernel if userland == arch else "6.12", tuple(packages))
        shared: dict[str, Path | str | bytes] = {"script.sh": script + "\n"}
        shared["guest.sh"] = Path(__file__).with_name("guest.sh")
        if exporter:
            shared["mali-exporter"] = cross_build(userland) if exporter is True else exporter
        folder = self._new_folder()
        _fill_share(folder / "share", {**shared, **(files or {})})

        port = free_port() if forward else 0
        options |= {"arch": arch, "userland": userland, "kernel": kernel, "package": packages}
        options["forward"] = f"{port}:{forward}" if forward else None
        guest = Guest(folder, list(_run_options(options)), port, timeout)
        try:
            yield guest
        finally:
            guest.stop()
            print(guest.report())
        if not allow_kernel_warnings:
            assert not _KERNEL_TROUBLE.search(guest.console), "the guest's kernel complained"
