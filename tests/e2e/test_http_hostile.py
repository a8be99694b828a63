"""Clients that misbehave, all on loopback, beside one that wants its scrape."""

import contextlib
import http.client
import itertools
import re
import select
import socket
import time
from pathlib import Path

import pytest
from harness import ROOT, wait_until

REPLAY = f"--replay={ROOT}/demo/t860.capture"
CONNECTION_LIMIT = 256
REQUEST = b"GET /metrics HTTP/1.1\r\nHost: board\r\n\r\n"
OPENINGS = {
    "idle": b"",
    "trickling": b"GET /metrics HTTP/1.1\r\nHost: board\r\nX-Slow: a",
    "resting": b"GET /-/healthy HTTP/1.1\r\nHost: board\r\n\r\n",
    "never-reading": REQUEST * 100,
}


@pytest.fixture(scope="module")
def exporter(start_module_exporter):
    started = start_module_exporter(REPLAY, "--sampling.interval=100ms")
    started.scrape_until(lambda metrics: "mali_gpu_busy_ratio" in metrics)
    process = started.children()
    yield started
    assert started.children() == process, "the HTTP process did not survive"


@pytest.fixture
def connect(exporter):
    with contextlib.ExitStack() as stack:

        def open_one(opening=b""):
            client = stack.enter_context(socket.socket())
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2048)
            client.settimeout(20)
            client.connect(("127.0.0.1", exporter.port))
            client.sendall(opening)
            return client

        yield open_one


def descriptors(exporter):
    return len(list(Path(f"/proc/{exporter.children()[0]}/fd").iterdir()))


def memory_kib(exporter):
    status = Path(f"/proc/{exporter.children()[0]}/status").read_text()
    return int(re.search(r"RssAnon:\s*(\d+)", status)[1])


def kept_alive(exporter):
    """Gives a function that scrapes over one connection, and fails if that has been closed."""
    connection = http.client.HTTPConnection("127.0.0.1", exporter.port, timeout=20)
    connection.connect()
    connection.auto_open = False

    def scrape():
        connection.request("GET", "/metrics")
        assert b"mali_gpu_info" in connection.getresponse().read()

    scrape()
    return contextlib.closing(connection), scrape


@pytest.mark.parametrize("count", [200, 400])
@pytest.mark.parametrize("kind", OPENINGS)
def test_a_crowd_does_not_hold_up_a_scrape(exporter, connect, kind, count):
    closing, scrape_again = kept_alive(exporter)
    with closing:
        for _ in range(count):
            connect(OPENINGS[kind])
        start = time.monotonic()
        response = exporter.get("/metrics")
        assert time.monotonic() - start < 1
        assert response.status == 200 and "mali_gpu_info" in response.text
        wait_until(lambda: descriptors(exporter) < CONNECTION_LIMIT + 10, timeout=5)
        assert memory_kib(exporter) < 10 * 1024
        if count < CONNECTION_LIMIT or kind in ("idle", "trickling"):
            scrape_again()


def test_unread_answers_that_all_differ_are_capped(exporter, connect):
    names = ["devfreq", "pmu", "jobs", "apps", "sensors", "system", "ddr", "health", "frames"]
    for excluded in itertools.chain(*(itertools.combinations(names, n) for n in (4, 5))):
        query = "&".join(f"exclude[]={name}" for name in excluded).encode()
        connect(REQUEST.replace(b"/metrics", b"/metrics?" + query) * 20)
    wait_until(lambda: descriptors(exporter) < 230, "some to be given up", timeout=8)
    assert "mali_gpu_info" in exporter.scrape()
    assert memory_kib(exporter) < 10 * 1024


def test_memory_returns_when_a_crowd_has_left(exporter, connect):
    crowd = [connect(OPENINGS["resting"]) for _ in range(200)]
    assert all(client.recv(1) for client in crowd)
    closing, _ = kept_alive(exporter)
    with closing:
        crowded = memory_kib(exporter)
        for client in crowd:
            client.close()
        wait_until(lambda: memory_kib(exporter) < crowded - 2048, timeout=5)


def is_closed(client):
    watch = select.poll()
    watch.register(client, select.POLLRDHUP)
    return bool(watch.poll(0))


def test_trickling_does_not_extend_the_deadline(exporter, connect):
    closing, scrape_again = kept_alive(exporter)
    with closing:
        start = time.monotonic()
        slow = [connect(OPENINGS["trickling"]), connect(OPENINGS["resting"] + OPENINGS["trickling"])]
        idle = connect()
        while not all(map(is_closed, [idle, *slow])):
            assert time.monotonic() - start < 20
            for client in slow:
                with contextlib.suppress(OSError):
                    client.send(b"a")
            time.sleep(0.2)
        assert time.monotonic() - start >= 10
        scrape_again()


@pytest.mark.long
def test_keep_alive_outlasts_a_minute_and_a_client_that_never_reads_does_not(exporter, connect):
    closing, scrape_again = kept_alive(exporter)
    with closing:
        deaf = connect(OPENINGS["never-reading"])
        time.sleep(62)
        assert is_closed(deaf)
        scrape_again()


@pytest.mark.parametrize(
    "sent, statuses",
    [
        (b"POST /metrics HTTP/1.1\r\nHost: a\r\nContent-Length: 999999999\r\n\r\n", [405]),
        (b"BREW /metrics HTTP/1.1\r\nHost: a\r\n\r\n", [405]),
        (b"GET /metrics HTTP/1.1\r\nHost: a\r\nContent-Length: 999999999\r\n\r\n", [413]),
        (b"GET /metrics HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n", [413]),
        (b"GET /../metrics/%ff HTTP/1.1\r\nHost: a\r\n\r\n", [404]),
        (b"GET /metrics HTTP/1.1\r\nHost: a\r\nCookie: a=" + b"b" * 4000 + b"\r\n\r\n", [200]),
        (b"GET /metrics HTTP/1.0\r\n\r\n", [200]),
        # The library closes these with input unread, which can reset the answer away.
        (b"GET /metrics HTTP/1.1\r\nHost: a\r\nX: " + b"a" * 20000 + b"\r\n\r\n", [431, None]),
        (b"GET /" + b"a" * 20000 + b" HTTP/1.1\r\nHost: a\r\n\r\n", [414, None]),
        (bytes(range(1, 256)) + b"\r\n\r\n", [400, None]),
    ],
    ids=lambda value: f"{len(value)}" if isinstance(value, bytes) else str(value[0]),
)
def test_odd_requests_are_dealt_with_at_once(exporter, connect, sent, statuses):
    status = None
    with contextlib.suppress(ConnectionError):
        client = connect(sent)
        client.settimeout(5)
        line = client.recv(12)
        status = int(line[9:]) if line else None
    assert status in statuses
    assert exporter.get("/-/healthy").status == 200
