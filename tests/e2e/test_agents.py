"""The files of deploy/agents/, with the real agents, a real receiver and the real exporter."""

import base64
import contextlib
import http.server
import json
import os
import re
import shlex
import threading
import time
from collections import defaultdict
from pathlib import Path

import pytest
import yaml

from harness import ROOT, Metrics, Prometheus, Server, free_port, wait_until
from harness.prometheus import prometheus_program
from harness.remote_write import remote_write
from harness.victoria import victoria_program

pytestmark = pytest.mark.download

AGENTS = ROOT / "deploy/agents"
KINDS = ("vmagent", "prometheus3", "prometheus2")
SERIAL = "tap_scrape"
PASSWORD, PASSWORD_HASH = "secret", "$2b$04$yByv8WiU3GJ1sQuLgJ6tOeQdBeC54vEsdmmDwDIgkJpeUygnwqa3a"
LOGIN = {"Authorization": "Basic " + base64.b64encode(f"boards:{PASSWORD}".encode()).decode()}


class Restartable:
    def start_again(self, log):
        Server.__init__(self, self.process.args, log, self.port, env=self.environment)


class Receiver(Restartable, Prometheus):
    environment = None

    def __init__(self, folder):
        (folder / "web.yml").write_text(json.dumps({"basic_auth_users": {"boards": PASSWORD_HASH}}))
        flags = ["--web.enable-remote-write-receiver", f"--web.config.file={folder / 'web.yml'}"]
        super().__init__(3, folder, AGENTS / "receiver.yml", *flags)

    def get(self, path):
        return super().get(path, LOGIN)

    def wait_ready(self):
        def ready():
            self.assert_running()
            with contextlib.suppress(OSError):
                return self.get("/-/ready").status == 200

        wait_until(ready, "the receiver", 60)

    def scrapes(self, instance):
        """What it holds of each scrape of a board, in the order of their times."""
        by_time = defaultdict(dict)
        for series in self.api("query", query=f'{{job="mali",site="station",instance="{instance}"}}[1h]')["result"]:
            labels = {k: v for k, v in series["metric"].items() if k not in ("job", "site", "instance")}
            key = labels.pop("__name__"), tuple(sorted(labels.items()))
            for when, value in series["values"]:
                by_time[when][key] = float(value)
        return [by_time[when] for when in sorted(by_time)]


class Tap(http.server.ThreadingHTTPServer):
    """Stands before the exporter, and numbers and keeps every scrape that it passes on."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            with self.server.lock:
                text = f"{self.server.exporter.get('/metrics').text}{SERIAL} {len(self.server.served)}\n"
                self.server.served.append(text)
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *_):
            pass

    def __init__(self, host, exporter):
        super().__init__((host, 0), self.Handler)
        self.exporter, self.served, self.lock = exporter, [], threading.Lock()
        self.address = f"{host}:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Agent(Restartable, Server):
    """Runs a unit's command line on its files, with paths and addresses moved to this test's."""

    def __init__(self, kind, folder, receiver, taps, interval):
        name = "vmagent" if kind == "vmagent" else "prometheus-agent"
        port = free_port()

        def moved(file):
            text = (AGENTS / file).read_text().replace("scrape_interval: 15s", f"scrape_interval: {interval}s")
            text = text.replace("https://metrics.example.com", f"http://{receiver.address}")
            assert set(re.findall(r"\w+://([^/]+)", text)) <= {receiver.address}
            text = re.sub(r"(?<==)127\.0\.0\.1:\d+", f"127.0.0.1:{port}", text)
            text = text.replace("/var/lib/mali-agent", str(folder / "buffer"))
            return re.sub(f"/etc/mali-agent|/run/credentials/{name}.service", str(folder), text)

        (board,) = yaml.safe_load((AGENTS / "targets.yml").read_text())
        on_board, behind_gateway, named = ({**board, "targets": [tap.address]} for tap in taps)
        named["labels"] = {**board["labels"], "instance": f"gate-of-{kind}"}
        self.taps = dict(zip((kind, f"{kind}/{taps[1].address}", f"gate-of-{kind}"), taps))
        folder.mkdir()
        (folder / "targets.yml").write_text(json.dumps([on_board, behind_gateway, named]))
        (folder / "password").write_text(PASSWORD + "\n")
        (folder / f"{name}.yml").write_text(moved(f"{name}.yml"))

        unit = moved(f"{name}.service").replace("\\\n", "")
        _, *flags = shlex.split(re.search(r"^ExecStart=(.*)", unit, re.M)[1])
        if kind == "prometheus2":
            flags[flags.index("--agent")] = re.search(r"replace --agent with (\S+)\.$", unit, re.M)[1]
        self.environment = {"PATH": os.defpath, re.search(r"^Environment=(\w+)=%H$", unit, re.M)[1]: kind}
        program = victoria_program(name) if kind == "vmagent" else prometheus_program(int(kind[-1]), "prometheus")
        super().__init__([program, *flags], folder / "log", port, env=self.environment)


@pytest.fixture
def receiver(tmp_path):
    server = Receiver(tmp_path)
    try:
        server.wait_ready()
        yield server
    finally:
        server.stop()
        print(server.log)


@pytest.fixture
def start_agents(start_exporter, receiver, tmp_path):
    exporter = start_exporter("--replay=demo/t860.capture")
    exporter.scrape_until(lambda metrics: "mali_gpu_busy_ratio" in metrics)
    with contextlib.ExitStack() as stack:

        def start_one(kind, interval):
            taps = [stack.enter_context(Tap(host, exporter)) for host in ("127.0.0.1", "127.0.0.2", "127.0.0.3")]
            agent = Agent(kind, tmp_path / kind, receiver, taps, interval)
            stack.callback(lambda: print(f"--- log of {kind}\n{agent.log}"))
            stack.callback(agent.stop, 90)
            return agent

        def start(kinds, interval):
            agents = [start_one(kind, interval) for kind in kinds]
            wait_for_a_new_scrape(receiver, agents)
            return agents

        yield start


def boards(agents):
    return {instance: tap for agent in agents for instance, tap in agent.taps.items()}


def wait_for_a_new_scrape(receiver, agents):
    made = {instance: len(tap.served) for instance, tap in boards(agents).items()}

    def arrived():
        for agent in agents:
            agent.assert_running()
        newest = {labels["instance"]: value for labels, value in receiver.query(SERIAL)}
        return all(newest.get(instance, -1) >= count for instance, count in made.items())

    wait_until(arrived, "a new scrape of every board", 150)


def lost_scrapes(receiver, instance, served):
    """How many of those served the receiver lacks, or holds with a sample missing, added or changed."""
    held = receiver.scrapes(instance)
    by_serial = {scrape.get((SERIAL, ())): scrape for scrape in held}
    lost = 0
    for serial, text in enumerate(served):
        sent = {(s.name, tuple(sorted(s.labels.items()))): s.value for s in Metrics(text).samples}
        got = {key: value for key, value in by_serial.get(serial, {}).items() if not re.match("up$|scrape_", key[0])}
        # vmagent's parser of numbers may differ in the last bit.
        lost += got != pytest.approx(sent, rel=1e-14, abs=0)
    # On a busy host an agent may give up on a scrape. It then sends that news instead.
    return max(0, lost - sum(scrape.get(("up", ())) == 0 for scrape in held))


@contextlib.contextmanager
def outage(receiver, folder):
    receiver.stop()
    try:
        yield
    finally:
        receiver.start_again(folder / "log-after-outage")
    receiver.wait_ready()


def wait_for_scrapes(agents, count, interval):
    wanted = [(tap, len(tap.served) + count) for tap in boards(agents).values()]
    wait_until(lambda: all(len(tap.served) >= n for tap, n in wanted), "scrapes", count * interval + 60)


def assert_nothing_lost(receiver, agents):
    served = {instance: list(tap.served) for instance, tap in boards(agents).items()}
    wait_for_a_new_scrape(receiver, agents)
    for instance, texts in served.items():
        wait_until(lambda: not lost_scrapes(receiver, instance, texts), f"all {len(texts)} scrapes of {instance}")
    failed = receiver.value("sum(count_over_time(up[1h]) - sum_over_time(up[1h]))")
    made = sum(map(len, served.values()))
    print(f"compared {made} scrapes of {len(served)} targets; {failed:.0f} failed at the agent")
    assert failed < made / 2


@pytest.mark.parametrize("seconds, interval", [(6, 2), pytest.param(120, 15, marks=pytest.mark.long)])
def test_an_outage_of_the_receiver_loses_nothing(start_agents, receiver, tmp_path, seconds, interval):
    agents = start_agents(KINDS, interval)
    with outage(receiver, tmp_path):
        # One more scrape than fits, so that the outage is no shorter, and each agent has failed to send.
        wait_for_scrapes(agents, seconds // interval + 1, interval)
        wait_until(lambda: all("connection refused" in agent.log for agent in agents), "each agent to notice")
    assert_nothing_lost(receiver, agents)
    for kind, agent in zip(KINDS, agents):
        print(kind, re.search("VmHWM.*", Path(f"/proc/{agent.pid}/status").read_text())[0])


@pytest.mark.long
def test_only_vmagent_keeps_its_backlog_over_a_restart(start_agents, receiver, tmp_path):
    vmagent, prometheus = agents = start_agents(["vmagent", "prometheus3"], 5)
    with outage(receiver, tmp_path):
        wait_for_scrapes(agents, 4, 5)
        for agent in agents:
            agent.stop(90)
            agent.start_again(tmp_path / f"log-{agent.port}")
    wait_for_a_new_scrape(receiver, agents)
    assert_nothing_lost(receiver, [vmagent])
    assert all(lost_scrapes(receiver, instance, tap.served[:-3]) for instance, tap in prometheus.taps.items())


def test_the_receiver_takes_a_late_backlog_but_no_wrong_clock(receiver):
    def send(instance, hours_ahead, login=LOGIN):
        when = int((time.time() + 3600 * hours_ahead) * 1000)
        return remote_write(receiver.port, [({"__name__": "mali_gpus", "instance": instance}, [(when, 1)])], login)

    assert send("punctual", 0) == send("late", -23) == 204
    assert send("fast", 24) == send("unset", -24 * 365 * 50) == 400
    assert send("stranger", 0, login={}) == 401
    assert send("after-the-fast-one", 0) == 204
    held = receiver.query("count_over_time(mali_gpus[100y])", time=time.time() + 2 * 86400)
    assert {labels["instance"] for labels, _ in held} == {"punctual", "late", "after-the-fast-one"}
