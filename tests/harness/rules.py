"""The Prometheus rules of deploy/, and `promtool test rules` over made-up boards."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from .build import ROOT
from .prometheus import Promtool

PROMETHEUS = ROOT / "deploy/prometheus"
RECORDING = PROMETHEUS / "rules/recording.yml"
ALERTS = PROMETHEUS / "rules/alerts.yml"

Series = dict[str, str]
"""Values in promtool's notation, one a minute, by selector."""


def rules(file: Path) -> list[dict[str, Any]]:
    return [rule for group in yaml.safe_load(file.read_text())["groups"] for rule in group["rules"]]


def total(*stretches: tuple[int, float]) -> str:
    """A counter that rises for each stretch's minutes at its rate a second."""
    values = [0.0]
    for minutes, rate in stretches:
        values += [values[-1] + 60 * rate * (minute + 1) for minute in range(minutes)]
    return " ".join(f"{value:f}" for value in values)


def labels(**pairs: str) -> str:
    return "{" + ",".join(f'{name}="{value}"' for name, value in pairs.items()) + "}"


def on_board(instance: str, series: Mapping[str, str], **target: str) -> Series:
    """Adds the target's labels, and `gpu` where the exporter would."""
    found = {}
    for selector, values in series.items():
        name, _, own = selector.rstrip("}").partition("{")
        gpu = {"gpu": "0"} if name.startswith("mali_gpu_") and "gpu=" not in own else {}
        added = labels(**{"job": "mali", "instance": instance, **gpu, **target})
        found[f"{name}{added[:-1]},{own}}}"] = values
    return found


def expect(expression: str, minute: int, samples: Mapping[str, float]) -> dict[str, Any]:
    """The whole result, by labels, to three decimals."""
    return {
        "expr": f"round(1000 * ({expression}))",
        "eval_time": f"{minute}m",
        "exp_samples": [{"labels": key, "value": round(1000 * value)} for key, value in samples.items()],
    }


def check_rules(
    promtool: Promtool, folder: Path, files: Iterable[Path], series: Series, expected: Iterable[dict[str, Any]]
) -> None:
    """Fails on a wrong result, and on a rule that cannot be evaluated at any minute."""
    test = {
        "interval": "1m",
        "input_series": [{"series": selector, "values": values} for selector, values in series.items()],
        "promql_expr_test": list(expected),
    }
    names = [str(file) for file in files]
    order = [group["name"] for name in names for group in yaml.safe_load(Path(name).read_text())["groups"]]
    suite = {"rule_files": names, "evaluation_interval": "1m", "group_eval_order": order, "tests": [test]}
    (folder / "test.yml").write_text(json.dumps(suite))
    assert "SUCCESS" in promtool("test", "rules", folder / "test.yml")
