"""Beside node_exporter and collectd on this machine.

It has no Mali GPU, so the exporter runs in two ways. On a replay of a busy board every collector
does its work, but makes no system call. On a tree of files it makes the calls, but has no counters
or trace events. bench_board.py has both at once.
"""

import contextlib
import statistics
import time

import pytest

from harness import Server
from usage import Scraper, count_series, cpu_ns, own_memory, times_less

MINUTE = "Host: a minute, scraped with gzip every 15 s"
SCRAPE = "Host: CPU for each series of a scrape of fresh data, 25 ms apart"
CLOCKS = (200, 297, 400, 500, 600, 800)


def record_busy_board(board, seconds, interval, flags="", cpus=4, gpu="g57"):
    guest = board.run(f"""
        gpu-load -d 30 -p 16.667 -m 8192 -t {seconds + 10} >/dev/null &
        page-flip -m flip -r 60 -t {seconds + 10} >/dev/null &
        sleep 3
        mali-exporter capture --duration={seconds}s --sampling.interval={interval} {flags} --output=busy.capture
    """, gpu=gpu, display=True, cpus=cpus)
    return f"--replay={guest.folder / 'busy.capture'}"


class BusyTree:
    """An RK3399's files, with a client. advance() makes it look busy."""

    def __init__(self, root):
        self.root = root
        self.gpu = root.add_gpu()
        self.devfreq = f"{self.gpu}/devfreq/ff9a0000.gpu"
        self.started = time.monotonic()
        root.link("/sys/class/devfreq/ff9a0000.gpu", self.devfreq)
        root.link(f"{self.devfreq}/device", self.gpu)
        root.write(f"{self.gpu}/profiling", 0)
        root.write_all(f"{self.gpu}/power", {"runtime_status": "active\n", "runtime_suspended_time": 0})
        root.write_all(self.devfreq, {name: 800_000_000 for name in ("cur_freq", "target_freq", "max_freq")})
        root.write_all(self.devfreq, {"min_freq": 200_000_000, "governor": "simple_ondemand\n"})
        root.write(f"{self.devfreq}/available_frequencies", " ".join(f"{mhz}000000" for mhz in CLOCKS) + "\n")
        root.write_all("/sys/class/thermal/thermal_zone0", {"type": "gpu-thermal\n", "temp": 51000})
        root.write_all("/sys/class/thermal/cooling_device0", {"type": "devfreq-ff9a0000.gpu\n", "cur_state": 0})
        root.write("/sys/class/thermal/cooling_device0/max_state", 5)
        root.write("/dev/dri/renderD128", "")
        for pid, name in ((1, "init"), (2, "kthreadd"), (700, "kiosk")):
            root.write_all(f"/proc/{pid}", {"stat": f"{pid} ({name}) S{' 0' * 49}\n", "status": f"Tgid:\t{pid}\n"})
            root.mkdir(f"/proc/{pid}/fd")
        (root / "/proc/700/fd/3").symlink_to("/dev/dri/renderD128")
        root.write("/proc/loadavg", "0.30 0.30 0.30 1/90 700\n")
        root.mkdir("/sys/devices/system")
        for real in ("/proc/stat", "/proc/cpuinfo", "/sys/devices/system/cpu"):
            (root / real).symlink_to(real)
        self.advance()

    def advance(self):
        ms = int((time.monotonic() - self.started) * 1000) + 1000
        rows = "".join(f" {mhz * 10**6:10}:{'         0' * 6}{ms * (mhz == 800):10}\n" for mhz in CLOCKS)
        header = "".join(f"{mhz * 10**6:10}" for mhz in CLOCKS)
        self.root.write(f"{self.devfreq}/trans_stat",
                        f"     From  :   To\n           :{header}   time(ms)\n{rows}Total transition : 0\n")
        self.root.write(f"{self.gpu}/power/runtime_active_time", ms)
        engines = "".join(f"drm-engine-{name}:\t{ms * 300_000} ns\n" for name in ("fragment", "vertex-tiler"))
        self.root.write("/proc/700/fdinfo/3",
                        f"drm-driver:\tpanfrost\ndrm-client-id:\t1\n{engines}drm-total-memory:\t8 MiB\n")


def test_a_minute(board, start_exporter, fake_root, peers, table):
    replay = record_busy_board(board, 90, "1s")
    tree = BusyTree(fake_root)
    ours = {"mali-exporter, replay": start_exporter(replay), "mali-exporter, files": start_exporter(fake_root.flag)}
    servers = {**ours, "node_exporter": peers.node_exporter(), "collectd": peers.collectd()}
    pids = {name: [server.pid, *(server.children() if name in ours else [])] for name, server in servers.items()}
    scrapers = {name: Scraper(server.port) for name, server in servers.items()}

    def fifteen_seconds():
        for _ in range(60):
            tree.advance()
            time.sleep(0.25)
        return {name: scraper.scrape() for name, scraper in scrapers.items()}

    fifteen_seconds()
    before, began = {name: cpu_ns(*pids[name]) for name in servers}, time.monotonic()
    for _ in range(4):
        bodies = fifteen_seconds()
    minutes = (time.monotonic() - began) / 60
    cpu = {name: (cpu_ns(*pids[name]) - before[name]) / 1e6 / minutes for name in servers}
    memory = {name: own_memory(*pids[name]) / 1e6 for name in servers}

    table(MINUTE, "", "series", "CPU", "own memory", "CPU under node_exporter", "CPU under collectd",
          "memory under collectd")
    for name in servers:
        goals = []
        if name in ours:
            assert b"\nmali_gpu_busy_ratio{" in bodies[name]
            goals = [times_less(cpu[name], cpu["node_exporter"], 3), times_less(cpu[name], cpu["collectd"], 10)]
            goals += ["(holds the capture)" if "replay" in name else times_less(memory[name], memory["collectd"], 2)]
        table(MINUTE, name, count_series(bodies[name]), f"{cpu[name]:.1f} ms", f"{memory[name]:.2f} MB", *goals)


def scrape_cost(port, pid, packed, scrapes=200):
    """Nanoseconds a series, less what the process spends in the same time unscraped."""
    scraper = Scraper(port)
    series = count_series(scraper.scrape(packed))
    before, began = cpu_ns(pid), time.monotonic()
    for _ in range(scrapes):
        time.sleep(0.025)
        scraper.scrape(packed)
    scraped, seconds = cpu_ns(pid), time.monotonic() - began
    time.sleep(5)
    background = (cpu_ns(pid) - scraped) * seconds / 5
    return series, (scraped - before - background) / scrapes / series


@pytest.fixture(scope="module")
def busy_board_at_10ms(board):
    return record_busy_board(board, 5, "10ms")


def test_a_scrape(busy_board_at_10ms, start_exporter, peers, table):
    exporter = start_exporter(busy_board_at_10ms, "--hwcnt.raw=all")
    exporter.scrape_until(lambda metrics: "mali_gpu_hwcnt_total" in metrics)
    (http_process,) = exporter.children()
    collectd, node = peers.collectd(), peers.node_exporter()
    time.sleep(3)
    series, plain = scrape_cost(exporter.port, http_process, packed=False)
    _, packed = scrape_cost(exporter.port, http_process, packed=True)
    collectd_series, collectd_plain = scrape_cost(collectd.port, collectd.pid, packed=False)
    node_series, node_packed = scrape_cost(node.port, node.pid, packed=True)

    table(SCRAPE, "", "mali-exporter", "peer", "under the peer")
    table(SCRAPE, "plain", f"{plain:.0f} ns of {series}", f"collectd {collectd_plain:.0f} ns of {collectd_series}",
          times_less(plain, collectd_plain, 5))
    table(SCRAPE, "gzip", f"{packed:.0f} ns of {series}", f"node_exporter {node_packed:.0f} ns of {node_series}",
          times_less(packed, node_packed, 20))


def test_many_scrapers(busy_board_at_10ms, start_exporter, table):
    exporter = start_exporter(busy_board_at_10ms)
    (http_process,) = exporter.children()
    for count in (1, 50):
        scrapers = [Scraper(exporter.port) for _ in range(count)]
        before = cpu_ns(http_process)
        for _ in range(40):
            time.sleep(0.025)
            for scraper in scrapers:
                scraper.ask()
            for scraper in scrapers:
                scraper.answer()
        each = (cpu_ns(http_process) - before) / 40 / count
        table("Host: scrapers at once, with gzip", count, f"{each / 1000:.0f} us each")


def test_start(start_exporter, fake_root, table):
    BusyTree(fake_root)
    seconds = []
    for _ in range(9):
        began = time.monotonic()
        exporter = start_exporter(fake_root.flag, wait=False)
        while True:
            exporter.assert_running()
            with contextlib.suppress(ConnectionError):
                assert b"mali_gpu_frequency_hertz{" in Scraper(exporter.port).scrape()
                break
            time.sleep(0.0005)
        seconds.append(time.monotonic() - began)
        exporter.stop()
    table("Host: from start to the first metrics", f"{statistics.median(seconds) * 1000:.0f} ms")


def test_record_at_a_kilohertz(board, binary, table, tmp_path):
    others = "devfreq pmu jobs apps sensors system ddr health frames".split()
    # The board can record a small GPU's dumps a thousand times a second, but not a large one's.
    flags = " ".join(f"--no-collector.{name}" for name in others)
    replay = record_busy_board(board, 4, "1ms", flags, cpus=1, gpu="g52")
    command = [binary, "record", replay, "-e", "all", f"--path.runtime={tmp_path / 'run'}"]
    record = Server([*command, "--duration=1m", f"--output={tmp_path / 'log.csv'}"], tmp_path / "log")
    time.sleep(2)
    before = cpu_ns(record.pid)
    time.sleep(10)
    share = (cpu_ns(record.pid) - before) / 10e9
    assert record.stop() == 0
    assert len((tmp_path / "log.csv").read_text().splitlines()) > 9000
    table("record at 1 kHz with all counters", "on the host, from a replay", f"{share:.1%} of a core", "goal 2%")
