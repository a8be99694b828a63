"""The virtual board itself, and the harness around it."""

from pathlib import Path

import pytest

PANFROST = ["formula lowest", "formula highest", "load_cycles fragment", "load_cycles vertex"]
LIMA = ["lima_identity", "lima_jobs vertex gp", "lima_jobs fragment pp"]
STEADY = {"activity": "off", "rate-scale": 1000}
BOARDS = {
    "t628": ({"gpu": "t628"}, ["identity 0x620", *PANFROST]),
    "t860": ({"gpu": "t860"}, ["identity 0x860", *PANFROST]),
    "g52": ({"gpu": "g52"}, ["identity 0x7402", *PANFROST]),
    "g57": ({"gpu": "g57"}, ["identity 0x9093", *PANFROST]),
    "t628-armhf": ({"gpu": "t628", "arch": "armhf"}, ["identity 0x620", *PANFROST]),
    "t860-armhf-userland": ({"userland": "armhf"}, PANFROST),
    "t860-6.1": ({"kernel": "6.1"}, PANFROST),
    "mali400": ({"gpu": "mali400"}, LIMA),
    "mali400-devfreq": ({"gpu": "mali400-devfreq"}, ["throttling", "pin_clock lowest"]),
    "steady": ({"gpu": "g52", "set": STEADY}, ["steady_rate", "saturation", "throttling"]),
}


@pytest.mark.parametrize("name", BOARDS)
def test_the_model_behaves_as_documented(board, name):
    options, checks = BOARDS[name]
    checks = [*checks, "quiet_kernel"]
    script = Path(__file__).with_name("selftest.sh").read_text()
    script += "".join(f"check {check}\n" for check in checks)
    lines = board.run(script, exporter=False, **options).output.splitlines()
    assert [line[3:] for line in lines if line.startswith("ok ")] == checks


@pytest.mark.parametrize("kernel", ["6.1", "6.12"])
def test_page_flip_flips_or_only_waits(board, kernel):
    script = """
        tracing=/sys/kernel/tracing
        echo 'drm:*' >$tracing/set_event
        for mode in flip vblank vblank-event; do
            echo >$tracing/trace
            page-flip -m $mode -r 10 -t 2 >$mode.out
            cat $tracing/trace >$mode.trace
        done
    """
    guest = board.run(script, exporter=False, display=True, kernel=kernel)
    switching_on_and_off = 2
    for mode, queued, delivered in ("flip", 0, 20), ("vblank", 0, 0), ("vblank-event", 20, 20):
        report = dict(word.split("=") for word in guest.text(f"{mode}.out").split())
        trace = guest.text(f"{mode}.trace")
        assert report["frames"] == "20"
        assert float(report["elapsed"]) == pytest.approx(1.9, abs=0.005)
        assert trace.count("drm_vblank_event_queued:") == queued
        assert trace.count("drm_vblank_event_delivered:") == delivered + switching_on_and_off


@pytest.mark.long
def test_a_systemd_service_from_an_added_package_is_reached_from_the_host(board):
    script = """
        systemd-run --unit=node prometheus-node-exporter --web.listen-address=:8080
        wait_for_host fetched
        systemctl is-active node
    """
    options = {"systemd": True, "packages": ["prometheus-node-exporter"], "forward": 8080}
    with board.start(script, exporter=False, **options) as guest:
        guest.wait_ready("/", timeout=200)
        assert 'machine="aarch64"' in guest.get("/metrics").text
        guest.signal("fetched")
        guest.finish()


def test_simulated_time_is_exact_and_fair_and_ends_at_the_timeout(board):
    script = """
        taskset 1 sh -c 'while :; do :; done' &
        taskset 2 gpu-load -d 30 -p 50 -t 0.3 >load.out
        kill $!
        echo sleeping
        sleep 3600
    """
    with board.start(script, exporter=False, simulated_time=True, timeout=120) as guest:
        assert guest.process.wait() == 124
    assert guest.output.splitlines() == ["sleeping", "run: timed out after 120 simulated seconds"]
    assert float(guest.text("load.out").split("elapsed=")[1]) == pytest.approx(0.3, abs=0.001)


def test_a_kernel_warning_fails_a_test(board):
    with pytest.raises(AssertionError, match="kernel complained"):
        board.run("echo '<4>WARNING: planted' >/dev/kmsg; sleep 1", exporter=False)


def test_a_failing_command_fails_a_test(board):
    with pytest.raises(AssertionError, match="ended with 1"):
        board.run("false\necho unreachable", exporter=False)
