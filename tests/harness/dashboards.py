"""The dashboards of deploy/, and their queries as Grafana would send them."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Mapping
from typing import Any

from .build import ROOT
from .prometheus import QueryServer

FOLDER = ROOT / "deploy/grafana/dashboards"
NAMES = ("fleet", "board", "bottlenecks", "compare")
_SECONDS = {"m": 60, "h": 3600}


class Dashboard:
    """`values` has each variable's default, except for those that a query must fill."""

    def __init__(self, name: str, **values: str):
        self.json = json.loads((FOLDER / f"{name}.json").read_text())
        self.variables = self.json["templating"]["list"]
        self.panels = [panel for panel in self.json["panels"] if panel["type"] != "row"]
        start = self.json["time"]["from"].removeprefix("now-")
        self.seconds = int(start[:-1]) * _SECONDS[start[-1]]
        self.values = {"__range": f"{self.seconds}s", "__rate_interval": "1m"}
        for variable in self.variables:
            if "current" in variable:
                self.values[variable["name"]] = variable.get("allValue", variable["current"]["value"])
        self.values |= values

    def fill(self, text: str) -> str:
        return re.sub(r"\$([a-z_]+)", lambda name: self.values[name[1]], text)

    def options(self, prometheus: QueryServer, name: str) -> list[str]:
        """What a query variable offers."""
        (query,) = (variable["query"] for variable in self.variables if variable["name"] == name)
        ((series, label),) = re.findall(r"^label_values\((.+), (\w+)\)$", self.fill(query))
        now = time.time()
        found = prometheus.api(f"label/{label}/values", **{"match[]": series, "start": now - self.seconds, "end": now})
        return sorted(found)

    def run(self, prometheus: QueryServer, panel: Mapping[str, Any], target: Mapping[str, Any]) -> list[Any]:
        """The series of one of a panel's targets, over the dashboard's range if it is a graph."""
        query, now = self.fill(target["expr"]), time.time()
        if target["instant"]:
            return list(prometheus.api("query", query=query)["result"])
        step = max(self.seconds // panel["maxDataPoints"], 60 if panel.get("interval") == "1m" else 15)
        start = now - self.seconds // step * step
        return list(prometheus.api("query_range", query=query, start=start, end=now, step=step)["result"])

    def query(self, title: str, name: str) -> str:
        """A panel's query, by its legend or its column."""
        (panel,) = (panel for panel in self.panels if panel["title"] == title)
        if panel["type"] == "table":
            names = list(panel["transformations"][-1]["options"]["renameByName"].values())
        else:
            names = [target["legendFormat"] for target in panel["targets"]]
        return self.fill(panel["targets"][names.index(name)]["expr"])
