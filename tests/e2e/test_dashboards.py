"""The dashboards' JSON and the files that provision it. test_fleet_queries.py runs the queries."""

import itertools
import json
import re
import subprocess

import pytest
import yaml
from harness import ROOT
from harness.dashboards import FOLDER, NAMES, Dashboard

DEPLOY = ROOT / "deploy"
SOURCE = {"type": "prometheus", "uid": "$datasource"}
UNITS = {"none", "short", "percentunit", "bytes", "Bps", "hertz", "celsius", "watt", "volt", "s"}


def script(*arguments):
    return subprocess.run([ROOT / "scripts/dashboards", *arguments], capture_output=True, text=True, timeout=600)


def overrides(panel, name):
    """An overridden property's values, by the field's name."""
    return {
        override["matcher"]["options"]: item["value"]
        for override in panel["fieldConfig"]["overrides"]
        for item in override["properties"]
        if item["id"] == name
    }


@pytest.fixture(params=NAMES)
def dashboard(request):
    return Dashboard(request.param)


@pytest.mark.download
def test_the_json_is_what_the_source_builds(tmp_path):
    done = script("build", tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert {file.name for file in tmp_path.iterdir()} == {file.name for file in FOLDER.iterdir()}
    stale = [file.name for file in tmp_path.iterdir() if file.read_text() != (FOLDER / file.name).read_text()]
    assert not stale, "run make dashboards"


@pytest.mark.download
def test_the_schema_accepts_the_dashboards_and_refuses_spoilt_copies(tmp_path):
    mistakes = {
        "dashboard-key": ('"graphTooltip"', '"graphToolTip"'),
        "panel-key": ('"noValue": "The GPU', '"noVaule": "The GPU'),
        "option-value": ('"mode": "multi"', '"mode": "many"'),
        "field-type": ('"fillOpacity": 5', '"fillOpacity": "5"'),
        "panel-type": ('"type": "timeseries"', '"type": "graph"'),
    }
    for name, (right, wrong) in mistakes.items():
        (tmp_path / f"{name}.json").write_text((FOLDER / "bottlenecks.json").read_text().replace(right, wrong, 1))
    done = script("validate", *FOLDER.iterdir(), *tmp_path.iterdir())
    assert done.returncode == 1
    assert set(re.findall(r"^\S*?([\w-]+)(?:\.json)?: ", done.stderr, re.MULTILINE)) == mistakes.keys(), done.stderr


def test_panels_have_their_own_ids_and_places(dashboard):
    panels = dashboard.json["panels"]
    assert len({panel["id"] for panel in panels}) == len(panels)
    cells = [
        cell
        for box in (panel["gridPos"] for panel in panels)
        for cell in itertools.product(range(box["x"], box["x"] + box["w"]), range(box["y"], box["y"] + box["h"]))
    ]
    # Each cell of the grid is covered once: no overlap, no hole and nothing over the edge.
    assert sorted(cells) == list(itertools.product(range(24), range(len(cells) // 24)))


def test_panels_have_units_advice_and_a_reason_for_being_empty(dashboard):
    for panel in dashboard.panels:
        defaults = panel["fieldConfig"]["defaults"]
        assert {defaults["unit"], *overrides(panel, "unit").values()} <= UNITS, panel["title"]
        assert len(panel["description"].split()) >= 8 and defaults["noValue"], panel["title"]
        if panel["type"] == "table":
            columns = panel["transformations"][-1]["options"]["renameByName"].values()
            assert list(columns) == list(overrides(panel, "unit")) and len(columns) == len(panel["targets"])


def test_reasons_that_panels_name_exist(dashboard):
    tables = (ROOT / "collectors/problems.def").read_text() + (ROOT / "collectors/collectors.def").read_text()
    for panel in dashboard.panels:
        for names in re.findall(r"\((.*)\)", panel["fieldConfig"]["defaults"]["noValue"]):
            assert all(f'"{name}"' in tables for name in names.split(", ")), panel["title"]


def test_the_data_source_is_a_variable(dashboard):
    first, *others = dashboard.variables
    assert (first["type"], first["name"], first["query"]) == ("datasource", "datasource", "prometheus")
    targets = [target for panel in dashboard.panels for target in panel["targets"]]
    queried = [variable for variable in others if variable["type"] == "query"]
    assert all(user["datasource"] == SOURCE for user in dashboard.panels + targets + queried)


def test_variables_are_defined_and_used(dashboard):
    used = set(re.findall(r"\$\{?([a-z]\w*)", json.dumps(dashboard.json)))
    assert used == {variable["name"] for variable in dashboard.variables}


def test_links_lead_to_the_other_dashboards(dashboard):
    pages = {f"/d/{page.json['uid']}": page for page in map(Dashboard, NAMES)}
    assert {link["url"] for link in dashboard.json["links"]} == pages.keys() - {f"/d/{dashboard.json['uid']}"}
    assert all(link["keepTime"] and link["includeVars"] for link in dashboard.json["links"])
    for panel in dashboard.panels:
        for link in overrides(panel, "links").get("instance", []):
            path, _, query = link["url"].partition("?")
            assert set(re.findall(r"var-(\w+)=", query)) <= {variable["name"] for variable in pages[path].variables}


def test_compose_mounts_the_files_where_the_servers_look():
    done = subprocess.run(["docker-compose", "-f", DEPLOY / "compose.yml", "config"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    services = yaml.safe_load((DEPLOY / "compose.yml").read_text())["services"]

    def outside(service, path):
        for source, target, *_ in (volume.split(":") for volume in services[service]["volumes"]):
            if path.startswith(target):
                return DEPLOY / (source + path.removeprefix(target))

    flags = dict(flag.split("=") for flag in services["prometheus"]["command"])
    prometheus = yaml.safe_load(outside("prometheus", flags["--config.file"]).read_text())
    provisioning = outside("grafana", "/etc/grafana/provisioning")
    (source,) = yaml.safe_load((provisioning / "datasources/prometheus.yml").read_text())["datasources"]
    (provider,) = yaml.safe_load((provisioning / "dashboards/mali.yml").read_text())["providers"]
    assert source["url"] == "http://prometheus:9090"
    assert source["jsonData"]["timeInterval"] == prometheus["global"]["scrape_interval"]
    assert outside("grafana", provider["options"]["path"]) == FOLDER
    assert outside("grafana", services["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]).is_file()
    assert all(port.startswith("127.0.0.1:") for service in services.values() for port in service["ports"])
