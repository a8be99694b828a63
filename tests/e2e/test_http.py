"""What the HTTP server answers, and what real consumers make of it."""

import gzip
import http.client
import os
import random
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest
from harness import ROOT, FakeRoot, Metrics, http_get, make, wait_until
from prometheus_client.openmetrics.parser import text_string_to_metric_families

REPLAY = f"--replay={ROOT}/demo/t860.capture"
OPENMETRICS = {"Accept": "application/openmetrics-text;version=1.0.0,text/plain;q=0.5"}


@pytest.fixture(scope="module")
def demo(start_module_exporter):
    exporter = start_module_exporter(REPLAY)
    exporter.scrape_until(lambda m: "mali_gpu_busy_ratio" in m and "mali_gpu_pixels_total" in m)
    return exporter


def bound_port(exporter):
    found = wait_until(lambda: re.search(r"listening on http://.*:(\d+)/metrics", exporter.log))
    return int(found[1])


def test_the_metrics_page_is_current():
    fresh = make("print-metric-docs")
    assert "mali_gpu_busy_ratio" in fresh and "problem_detail" not in fresh
    assert fresh == (ROOT / "docs/metrics.md").read_text(), "it is stale: run `make docs`"


def test_promtool_finds_nothing(demo, promtool):
    response = demo.get("/metrics")
    assert response.headers["Content-Type"] == "text/plain; version=0.0.4; charset=utf-8"
    promtool.check_metrics(response.text)


def test_openmetrics_is_valid(demo):
    response = demo.get("/metrics", OPENMETRICS)
    assert response.headers["Content-Type"].startswith("application/openmetrics-text; version=1.0.0")
    families = {family.name: family for family in text_string_to_metric_families(response.text)}
    assert families["mali_gpu"].type == "info"
    assert families["mali_gpu_busy_seconds"].type == "counter"
    assert families["mali_gpu_busy_seconds"].unit == "seconds"


def test_prometheus_2_and_3_scrape_it(demo, start_prometheus):
    for prometheus in [start_prometheus(demo.address, version=major) for major in (2, 3)]:
        assert prometheus.value('mali_gpu_info{replay="true"}') == 1
        assert prometheus.value("mali_gpu_busy_seconds_total") > 0
        assert prometheus.value("min_over_time(up[1m])") == 1


def test_gzip_holds_the_same_text(demo):
    def one_snapshot():
        before = demo.get("/metrics").body
        packed = demo.get("/metrics", {"Accept-Encoding": "deflate, gzip"})
        return (before, packed) if demo.get("/metrics").body == before else None

    plain, packed = wait_until(one_snapshot)
    assert packed.headers["Content-Encoding"] == "gzip"
    assert gzip.decompress(packed.body) == plain
    assert len(packed.body) < len(plain) / 3


def test_head_and_errors_keep_the_connection(demo):
    connection = http.client.HTTPConnection("127.0.0.1", demo.port, timeout=20)
    connection.connect()
    first = connection.sock
    for method, path, status in [("HEAD", "/metrics", 200), ("GET", "/x", 404), ("GET", "/", 200)]:
        connection.request(method, path)
        response = connection.getresponse()
        assert response.status == status
        assert int(response.headers["Content-Length"]) > 0
        assert bool(response.read()) == (method == "GET")
        assert connection.sock is first
    connection.close()


@pytest.mark.parametrize(
    "query, hwcnt, devfreq",
    [
        ("collect[]=hwcnt", True, False),
        ("collect%5B%5D=devfreq&other=1", False, True),
        ("collect[]=hwcnt&collect[]=devfreq", True, True),
        ("exclude[]=hwcnt&exclude[]=gpu&exclude[]=exporter", False, True),
    ],
)
def test_filters(demo, query, hwcnt, devfreq):
    metrics = demo.scrape(f"/metrics?{query}")
    assert ("mali_gpu_hwcnt_observed_seconds_total" in metrics) == hwcnt
    assert ("mali_gpu_frequency_hertz" in metrics) == devfreq
    assert "mali_gpu_info" in metrics and "mali_exporter_build_info" in metrics


@pytest.mark.parametrize(
    "query, says",
    [
        ("collect[]=hwcnts", "hwcnt devfreq"),
        ("exclude[]", "hwcnt devfreq"),
        ("collect[]=pmu&exclude[]=apps", "not both"),
    ],
)
def test_bad_filters(demo, query, says):
    response = demo.get(f"/metrics?{query}")
    assert response.status == 400 and says in response.text


def test_the_page_names_gpus_and_collectors(demo, start_exporter, fake_root):
    assert "T860" in demo.get("/").text and "<td>hwcnt<td>up" in demo.get("/").text
    fake_root.add_gpu(device="<b>&.gpu")
    page = start_exporter(fake_root.flag, "--no-collector.pmu").get("/").text
    assert "&#60;b&#62;&#38;.gpu" in page and "<b>" not in page
    assert "<td>pmu<td>off" in page and "<td>ddr<td>unavailable" in page


def test_stale_values_are_not_served(start_exporter, fake_root):
    exporter = start_exporter(fake_root.flag, "--sampling.interval=50ms")
    assert exporter.get("/metrics").status == 200
    os.kill(exporter.pid, signal.SIGSTOP)
    try:
        wait_until(lambda: exporter.get("/-/healthy").status == 503)
        assert exporter.get("/metrics").status == 503
    finally:
        os.kill(exporter.pid, signal.SIGCONT)
    wait_until(lambda: exporter.get("/metrics").status == 200)


def test_it_never_wakes_while_idle(demo):
    status = Path(f"/proc/{demo.children()[0]}/status")

    def switches():
        return re.findall(r"ctxt_switches:\s*(\d+)", status.read_text())

    def slept_through():
        before = switches()
        time.sleep(1.5)
        return before and switches() == before

    connection = http.client.HTTPConnection("127.0.0.1", demo.port, timeout=20)
    connection.request("GET", "/metrics")
    connection.getresponse().read()
    assert slept_through() or slept_through()
    connection.close()


def test_port_0_is_logged_and_kept_across_a_reload(start_exporter, fake_root):
    exporter = start_exporter(fake_root.flag, "--web.listen-address=localhost:0", wait=False)
    port = int(wait_until(lambda: re.search(r"//127.0.0.1:(\d+)/", exporter.log))[1])
    wait_until(lambda: http_get(port, "/metrics").status == 200)
    os.kill(exporter.pid, signal.SIGHUP)
    wait_until(lambda: "reloaded" in exporter.log)
    assert http_get(port, "/metrics").status == 200


@pytest.fixture
def alone(binary):
    """Runs a script in a network of its own, which has nothing but loopback."""
    if subprocess.run(["unshare", "-rn", "ip", "link", "set", "lo", "up"]).returncode != 0:
        pytest.skip("no network namespaces")

    def run(script, *flags):
        command = ["unshare", "-rn", "sh", "-ec", f"ip link set lo up\n{script}", "sh", binary]
        return subprocess.run([*command, *flags], capture_output=True, text=True, timeout=60)

    return run


FETCH = "curl -gfsS --noproxy '*' --retry 20 --retry-all-errors --retry-delay 1"


@pytest.mark.optional
def test_the_default_address_is_both_families_and_a_taken_one_is_explained(
    alone, fake_root, tmp_path
):
    script = f"""
        "$@" --path.runtime={tmp_path}/first & trap "kill $!" EXIT
        {FETCH} http://127.0.0.1:9100/-/healthy
        if [ -e /proc/net/if_inet6 ]; then {FETCH} http://[::1]:9100/-/healthy; fi
        "$@" --path.runtime={tmp_path}/second || echo refused
    """
    result = alone(script, fake_root.flag)
    assert result.stdout.endswith("Healthy.\nrefused\n"), result.stderr
    assert re.search("node_exporter usually has it.*--web.listen-address", result.stderr)


@pytest.mark.optional
def test_a_kernel_without_ipv6(alone, fake_root, tmp_path):
    failure = f"error=EAFNOSUPPORT:when={ipv6_call(alone, fake_root, tmp_path)}"
    script = f"""
        strace -D -o {tmp_path}/failed -e trace=socket -e inject=socket:{failure} \\
            "$@" --path.runtime={tmp_path}/run & trap "kill $!" EXIT
        {FETCH} http://127.0.0.1:9100/-/healthy
    """
    result = alone(script, fake_root.flag)
    assert result.stdout == "Healthy.\n" and "http://0.0.0.0:9100/" in result.stderr


def ipv6_call(alone, fake_root, tmp_path):
    """Which call of socket() opens the listener. The C library makes others before it."""
    script = f"""
        strace -D -o {tmp_path}/calls -e trace=socket "$@" --path.runtime={tmp_path}/probe &
        trap "kill $!; wait" EXIT
        {FETCH} http://127.0.0.1:9100/-/healthy
    """
    alone(script, fake_root.flag)
    calls = (tmp_path / "calls").read_text().splitlines()
    return next(n for n, call in enumerate(calls, 1) if "AF_INET6, SOCK_STREAM" in call)


@pytest.mark.parametrize("address", ["9100", "::1:9100", "[::1]", ":65536", ":http", "[]:1"])
def test_a_bad_address_is_refused(start_exporter, fake_root, address):
    exporter = start_exporter(fake_root.flag, f"--web.listen-address={address}", wait=False)
    assert exporter.process.wait(20) != 0
    assert f"--web.listen-address={address} is not [HOST]:PORT" in exporter.log


def test_socket_activation(start_exporter, fake_root):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        script = 'LISTEN_FDS=1 LISTEN_PID=$$ exec "$@" 3<&0 </dev/null'
        exporter = start_exporter(
            fake_root.flag, prefix=["sh", "-c", script, "sh"], stdin=listener, wait=False
        )
        port = listener.getsockname()[1]
    assert bound_port(exporter) == port
    wait_until(lambda: http_get(port, "/metrics").status == 200)
    os.kill(exporter.pid, signal.SIGHUP)
    wait_until(lambda: "reloaded" in exporter.log)
    assert http_get(port, "/metrics").status == 200


@pytest.fixture(scope="module")
def odd_names(binary, tmp_path_factory):
    """Seeded names for a GPU's device, each with what the program printed for it."""
    chance = random.Random(2)
    singles = [bytes([byte]) for byte in range(1, 256) if byte != ord("/")]
    hard = [b"\\", b'"', b"\n", b"\r", b"\\n", b"} 1\n#", b"\xed\xa0\x80", b"\xc0\x80", b"\xe2\x82"]
    hard += [b"\xf4\x90\x80\x80", *(c.encode() for c in "\u00e9\u2028\ufeff\U0001f600")]
    chance.shuffle(singles)
    names = [b"".join(singles[i:][:8]) for i in range(0, len(singles), 8)]
    names += [b"".join(chance.choices(hard, k=4)) for _ in range(24)]
    printed = {}
    for name in (b"a" + name + b"z" for name in names):
        root = FakeRoot(tmp_path_factory.mktemp("root"))
        root.add_gpu(device=os.fsdecode(name))
        flags = [root.flag, f"--path.runtime={root.path}/run", "--sampling.interval=10ms"]
        done = subprocess.run([binary, "--once", *flags], capture_output=True, check=True)
        printed[name] = done.stdout.decode()
    return printed


def test_any_bytes_as_a_label_give_a_valid_body(odd_names, promtool):
    body = "# HELP mali_gpu_info GPUs.\n# TYPE mali_gpu_info gauge\n"
    for run, (name, text) in enumerate(odd_names.items()):
        (line,) = (line for line in text.split("\n") if line.startswith("mali_gpu_info{"))
        body += line.replace("{", f'{{run="{run}",', 1) + "\n"
        device = Metrics(line + "\n").labels("mali_gpu_info")["device"]
        assert device.replace("\ufffd", "") == name.decode(errors="ignore")
    promtool.check_metrics(body)
