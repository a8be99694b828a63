"""Every query of every panel, variable and rule, on Prometheus 2 and 3 scraping real exporters."""

import contextlib
import json
import math
import re
import shutil
import time

import pytest
import yaml
from harness import ROOT, FakeRoot, Prometheus, Promtool, wait_until
from harness.dashboards import NAMES, Dashboard
from harness.rules import ALERTS, PROMETHEUS, RECORDING, labels, rules

HOUR, WEEK = 3600, 7 * 24 * 3600
RECORDED = [rule["record"] for rule in rules(RECORDING)]
CAPTURES = {gpu: f"demo/{gpu}.capture" for gpu in ("t860", "g57", "mali400")}
# Three idle seconds of `tests/board/run --gpu g52 --cpu max --icount`, whose CPU counts instructions.
CAPTURES["g52"] = "tests/captures/instructions.capture"
# No application of the captures runs under systemd.
OPTIONAL_LABELS = {"service"}


def lay_out_sensors(root):
    """What the virtual board lacks: power, voltage and cpufreq. One rail is broken."""
    root.add_gpu("11800000.gpu", compatible="arm,mali-t628")
    root.write("/etc/os-release", 'PRETTY_NAME="2"\n')
    root.write("/proc/stat", "cpu  1 0 1 1 0 0 0 0\ncpu0 1 0 1 1 0 0 0 0\nintr 0\n")
    root.write("/proc/cpuinfo", "processor\t: 0\n")
    root.write_all("/sys/devices/system/cpu", {"online": "0\n", "cpu0/cpufreq/scaling_cur_freq": 1400000})
    root.write_all("/sys/class/regulator/regulator.1", {"name": "vdd_gpu\n", "microvolts": 900000})
    for number, (rail, microwatts) in enumerate({"gpu": 1500000, "memory": 300000, "broken": "?\n"}.items()):
        files = {"name": "ina226\n", "label": f"{rail}\n", "power1_input": microwatts}
        root.write_all(f"/sys/class/hwmon/hwmon{number}", files)


def configure(folder, targets):
    """The configuration of deploy/, only faster, and these targets in a file of its discovery."""
    # Not the boards that someone may have listed there.
    shutil.copytree(PROMETHEUS, folder, ignore=shutil.ignore_patterns("targets"))
    (folder / "targets").mkdir()
    config = yaml.safe_load((folder / "prometheus.yml").read_text())
    config["global"] |= {"scrape_interval": "1s", "evaluation_interval": "1s"}
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    (folder / "targets/boards.json").write_text(json.dumps(targets))
    return folder / "prometheus.yml"


def wait_for_rates(prometheus, gpus):
    prometheus.wait_ready("/-/ready")
    for name in ("gpu:mali_gpu_busy_seconds:rate5m", "gpu:mali_gpu_pixels:rate5m"):
        prometheus.value(f"count({name} > 0) >= {gpus}")
    for name in ("gpu:mali_gpu_energy_joules:rate5m", "gpu:mali_display_frames:rate5m", "ALERTS"):
        prometheus.value(f"count({name})")


def history(prometheus):
    """What has just been recorded, as if under release 1 two hours and a week ago, and release 2 since."""
    now = time.time()
    lines = []
    for selector, ages, changed in (
        *((name, (WEEK + 2 * HOUR, 2 * HOUR), {"release": "1"}) for name in RECORDED if name.startswith("gpu:")),
        ("mali_system_info", (310,), {}),
    ):
        for series, value in prometheus.query(f"last_over_time({selector}[5m])"):
            name = series.pop("__name__")
            lines += [f"{name}{labels(**series | changed)} {value} {now - age:.3f}\n" for age in ages]
    return "".join(lines) + "# EOF\n"


@pytest.fixture(scope="module")
def servers(tmp_path_factory, start_module_exporter, unpack):
    folder = tmp_path_factory.mktemp("fleet")
    root = FakeRoot(folder / "root")
    lay_out_sensors(root)
    address = {name: start_module_exporter(f"--replay={ROOT / file}").address for name, file in CAPTURES.items()}
    sensors = start_module_exporter(root.flag, "--sensors.gpu-rail=gpu").address
    boards = [(address[gpu], {"instance": gpu, "site": "north", "release": "2"}) for gpu in address]
    boards += [(address["t860"], {"instance": "t860-old", "site": "south", "release": "1"})]
    boards += [(sensors, {"instance": "sensors", "site": "south"})]
    config = configure(folder / "config", [{"targets": [target], "labels": own} for target, own in boards])

    with contextlib.ExitStack() as stack:

        def start(version, name):
            (folder / name).mkdir(exist_ok=True)
            server = Prometheus(version, folder / name, config)
            stack.callback(server.stop)
            return server

        first = start(3, "first")
        wait_for_rates(first, 3)
        (folder / "history.txt").write_text(history(first))
        first.stop()
        backfill = ("tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=18h")
        Promtool(2)(*backfill, folder / "history.txt", folder / "2/data")
        shutil.copytree(folder / "2", folder / "3")
        started = {version: start(version, str(version)) for version in (2, 3)}
        for server in started.values():
            wait_for_rates(server, 3)
        yield started


@pytest.fixture(params=[2, 3], ids="prometheus{}".format)
def prometheus(request, servers):
    return servers[request.param]


def selectors(servers, query):
    """The selectors in a query, as Prometheus's own parser finds them."""

    def walk(node):
        if isinstance(node, dict) and node.get("type") in ("vectorSelector", "matrixSelector"):
            yield "{" + ",".join(f"{m['name']}{m['type']}{json.dumps(m['value'])}" for m in node["matchers"]) + "}"
        elif isinstance(node, (dict, list)):
            for child in node.values() if isinstance(node, dict) else node:
                yield from walk(child)

    found = set(walk(servers[3].api("parse_query", query=query)))
    assert found, query
    return found


def settles_at(wanted, probe):
    """On a busy host a scrape can miss its second, and its board is then absent for a moment."""
    with contextlib.suppress(AssertionError):
        return wait_until(lambda: probe() == wanted)
    assert probe() == wanted


def views(prometheus, name):
    """The dashboard as it opens, or once for each board."""
    if name in ("board", "bottlenecks"):
        for instance in Dashboard(name).options(prometheus, "instance"):
            (gpu,) = Dashboard(name, instance=instance).options(prometheus, "gpu")
            yield Dashboard(name, instance=instance, gpu=gpu)
    elif name == "compare":
        candidate = Dashboard(name).options(prometheus, "candidate")[-1]
        baseline = Dashboard(name, candidate=candidate).options(prometheus, "baseline")[-1]
        assert (baseline, candidate) == ("1", "2")
        yield Dashboard(name, baseline=baseline, candidate=candidate)
    else:
        yield Dashboard(name)


def check_series(view, panel, target, found):
    """Values are numbers, and the labels that the legend and links use exist."""
    wanted = set(re.findall(r"\{\{(\w+)\}\}", view.fill(target.get("legendFormat", "")))) - OPTIONAL_LABELS
    wanted |= set(re.findall(r"__data\.fields\.(\w+)", json.dumps(panel)))
    for series in found:
        assert wanted <= series["metric"].keys(), (panel["title"], series["metric"])
        points = series.get("values") or [series["value"]]
        assert all(math.isfinite(float(value)) for _, value in points), (panel["title"], series)


@pytest.mark.parametrize("name", NAMES)
def test_every_query_of_every_panel_has_data(prometheus, name):
    all_views = list(views(prometheus, name))

    def has_data(panel, target):
        results = [(view, view.run(prometheus, panel, target)) for view in all_views]
        for view, found in results:
            check_series(view, panel, target, found)
        return any(found for _, found in results)

    for panel in all_views[0].panels:
        for target in panel["targets"]:
            wait_until(lambda: has_data(panel, target), f"{panel['title']}: {target['expr']}")


@pytest.mark.parametrize("name", NAMES)
def test_every_variable_has_options(prometheus, name):
    view = next(views(prometheus, name))
    queried = [variable["name"] for variable in view.variables if variable["type"] == "query"]
    assert queried and all(view.options(prometheus, variable) for variable in queried)


def test_the_fleet_is_filtered_and_grouped_by_any_label(prometheus):
    def gpus(by, **filters):
        found = prometheus.query(Dashboard("fleet", by=by, **filters).query("Each $by", "GPUs"))
        return {series.get(by): count for series, count in found}

    settles_at({"north": 4, "south": 2}, lambda: gpus("site"))
    settles_at({"1": 1, "2": 5}, lambda: gpus("release"))
    settles_at({"panfrost": 3, "lima": 1}, lambda: gpus("driver", value="north"))
    settles_at({"south": 1}, lambda: gpus("site", model="Mali-T860", release="1"))
    settles_at({"jobs": 1}, lambda: gpus("source", label="instance", value="g57"))
    settles_at({"true": 5, None: 1}, lambda: gpus("replay"))


def test_every_recording_rule_has_data_and_keeps_the_site(prometheus):
    for name in RECORDED:
        found = wait_until(lambda: prometheus.query(name), name)
        # That one only carries two labels into a join.
        assert name == "instance:mali_system:info" or all("site" in series for series, _ in found), name


def test_every_selector_of_every_rule_has_data(servers, prometheus):
    for rule in rules(RECORDING) + rules(ALERTS):
        for selector in selectors(servers, rule["expr"]):
            wait_until(lambda: prometheus.query(selector), selector)


def test_every_rule_evaluates_and_only_the_planted_faults_raise_alerts(prometheus):
    loaded = [rule for group in prometheus.api("rules")["groups"] for rule in group["rules"]]
    assert len(loaded) == len(RECORDED) + len(rules(ALERTS))
    assert {rule["name"]: rule.get("lastError") for rule in loaded if rule["health"] != "ok"} == {}

    def raised():
        return {(one["labels"]["alertname"], one["labels"]["instance"]) for one in prometheus.api("alerts")["alerts"]}

    replays = {("MaliReplay", name) for name in (*CAPTURES, "t860-old")}
    settles_at(replays | {("MaliCollectorFailing", "sensors")}, raised)
