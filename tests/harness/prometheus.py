"""Real Prometheus servers and promtool."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from .build import unpack_packages
from .process import Server, free_port, wait_until

_PACKAGES = {2: ("bookworm", "prometheus"), 3: ("sid", "prometheus", "promtool")}


def prometheus_program(major: int, name: str) -> Path:
    return unpack_packages(*_PACKAGES[major]) / "usr/bin" / name


def scrape_config(*targets: str, interval: str = "1s") -> dict[str, Any]:
    return {
        "global": {"scrape_interval": interval, "evaluation_interval": interval},
        "scrape_configs": [{"job_name": "mali", "static_configs": [{"targets": targets}]}],
    }


class QueryServer(Server):
    """Answers Prometheus's query API."""

    def api(self, endpoint: str, **parameters: str | float) -> Any:
        response = self.get(f"/api/v1/{endpoint}?{urlencode(parameters)}")
        assert response.status == 200, f"{endpoint} {parameters}: {response.text}"
        return json.loads(response.body)["data"]

    def query(self, expression: str, **parameters: str | float) -> list[tuple[Any, float]]:
        """The labels and value of each series of an instant vector."""
        result = self.api("query", query=expression, **parameters)["result"]
        return [(series["metric"], float(series["value"][1])) for series in result]

    def value(self, expression: str, timeout: float = 60, **parameters: str | float) -> float:
        """Waits until the expression has an answer, which must be one series."""
        result = wait_until(lambda: self.query(expression, **parameters), expression, timeout)
        assert len(result) == 1, f"{expression} gave {result}"
        return result[0][1]


class Prometheus(QueryServer):
    """`config` is a file, or its content as a dictionary."""

    def __init__(self, major: int, folder: Path, config: Mapping[str, Any] | Path, *flags: str):
        if not isinstance(config, Path):
            (folder / "prometheus.yml").write_text(json.dumps(config))
            config = folder / "prometheus.yml"
        program = prometheus_program(major, "prometheus")
        port = free_port()
        command = [f"--config.file={config}", f"--web.listen-address=127.0.0.1:{port}", *flags]
        if not any(flag.startswith("--storage.agent.path") for flag in flags):
            command.append(f"--storage.tsdb.path={folder / 'data'}")
        super().__init__([program, *command], folder / "log", port, cwd=folder)


class Promtool:
    def __init__(self, major: int):
        self.program = prometheus_program(major, "promtool")

    def __call__(self, *arguments: str | Path, stdin: str = "", cwd: Path | None = None) -> str:
        """Returns what it printed. Any finding fails the test."""
        command = [self.program, *arguments]
        done = subprocess.run(command, input=stdin, cwd=cwd, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    def check_metrics(self, text: str) -> None:
        self("check", "metrics", stdin=text)
