"""Servers on loopback, and waiting for them."""

from __future__ import annotations

import contextlib
import http.client
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def wait_until(probe: Callable[[], T | None], what: str = "a condition", timeout: float = 30) -> T:
    """Returns the first true result of `probe`."""
    deadline = time.monotonic() + timeout
    while not (result := probe()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(0.05)
    return result


@contextlib.contextmanager
def high_priority() -> Iterator[None]:
    """For this process and those that it starts meanwhile, if the system allows it."""
    usual = os.getpriority(os.PRIO_PROCESS, 0)
    with contextlib.suppress(PermissionError):
        os.setpriority(os.PRIO_PROCESS, 0, -15)
    try:
        yield
    finally:
        os.setpriority(os.PRIO_PROCESS, 0, usual)


def _pass_priority_to_session(pid: int) -> None:
    """Where Linux shares time out by session, a process's own priority counts only inside it."""
    if nice := os.getpriority(os.PRIO_PROCESS, 0):
        with contextlib.suppress(OSError):
            Path(f"/proc/{pid}/autogroup").write_text(str(nice))


@dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode()


def http_get(
    port: int,
    path: str,
    headers: Mapping[str, str] | None = None,
    method: str = "GET",
    timeout: float = 20,
) -> Response:
    """One request to 127.0.0.1. The body is as it was sent, compressed or not."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=timeout)
    try:
        connection.request(method, path, headers=dict(headers or {}))
        response = connection.getresponse()
        return Response(response.status, response.headers, response.read())
    finally:
        connection.close()


class Server:
    """A program in a process group of its own, with its output in a file."""

    def __init__(self, command: Sequence[str | Path], log: Path, port: int = 0, **popen: Any):
        self.port = port
        self._log = log
        with open(log, "wb") as output:
            streams: dict[str, Any] = dict(stdin=subprocess.DEVNULL, stdout=output, stderr=output)
            self.process = subprocess.Popen(command, start_new_session=True, **streams | popen)
        self.pid = self.process.pid
        _pass_priority_to_session(self.pid)

    @property
    def address(self) -> str:
        return f"127.0.0.1:{self.port}"

    @property
    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def get(
        self, path: str, headers: Mapping[str, str] | None = None, method: str = "GET"
    ) -> Response:
        return http_get(self.port, path, headers, method)

    def assert_running(self) -> None:
        status = self.process.poll()
        assert status is None, f"{self.process.args!r} ended with {status}:\n{self.log}"

    def wait_ready(self, path: str, timeout: float = 60) -> None:
        def ready() -> bool:
            self.assert_running()
            try:
                return http_get(self.port, path, timeout=5).status == 200
            except (OSError, http.client.HTTPException):
                return False

        wait_until(ready, f"{path} on {self.address}", timeout)

    def stop(self, timeout: float = 20) -> int:
        """Sends SIGTERM and returns the exit status. What ignores it is killed, and fails."""
        self.process.terminate()
        try:
            return self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            os.killpg(self.pid, signal.SIGKILL)
            self.process.wait()
            raise AssertionError(f"SIGTERM did not stop it:\n{self.log}") from None
