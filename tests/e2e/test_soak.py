"""A 10 ms interval, with clients coming and going under new names and constant scraping."""

import collections
import os
import shutil
import statistics
import time
from pathlib import Path

import pytest

from harness import Metrics

CLIENTS_AT_ONCE = 24
STEP_SECONDS = 0.1
BUSY = 'mali_gpu_busy_seconds_total{gpu="0"} '
HERTZ = 800000000
# Some clients are always just gone or not yet found, and a collector that is held up gets a thread.
SWAY = {"series": 12, "sampler descriptors": 12, "sampler threads": 2}


class Crowd:
    """A panfrost GPU's files, and its users. At each step the oldest leaves and a new one comes."""

    def __init__(self, root):
        self.root = root
        self.gpu = root.add_gpu()
        self.started = time.monotonic()
        self.clients = collections.deque()
        self.last_pid = 100
        root.write_all(self.gpu, {"profiling": 0, "power/runtime_status": "active\n"})
        root.write_all(f"{self.gpu}/devfreq/gpu", {"cur_freq": HERTZ, "available_frequencies": HERTZ})
        root.write_all("/sys/class/thermal/thermal_zone0", {"type": "gpu-thermal\n", "temp": 50000})
        root.write_all("/sys/class/hwmon/hwmon0", {"name": "ina226\n", "power1_input": 1500000})
        for pid, name in ((1, "init"), (2, "kthreadd")):
            self.write_stat(pid, name)
        for _ in range(CLIENTS_AT_ONCE):
            self.arrive()
        self.work()

    def write_stat(self, pid, name):
        self.root.write(f"/proc/{pid}/stat", f"{pid} ({name}) S 1 1 1 0 -1 0 0 0 0 0 5 5 0 0 20 0 1 0 {pid} 0 0\n")

    def arrive(self):
        pid = self.last_pid = self.last_pid + 1
        self.clients.append((pid, time.monotonic()))
        self.write_stat(pid, f"client{pid}")
        files = {"status": f"Tgid:\t{pid}\n", "cgroup": f"0::/system.slice/unit{pid}x.service\n"}
        self.root.write_all(f"/proc/{pid}", files)
        self.root.mkdir(f"/proc/{pid}/fd")
        (self.root / f"/proc/{pid}/fd/3").symlink_to("/dev/dri/renderD128")

    def work(self):
        now = time.monotonic()
        listing = "command  tgid dev master a   uid      magic\n"
        for pid, since in self.clients:
            self.root.write(
                f"/proc/{pid}/fdinfo/3",
                f"pos:\t0\ndrm-driver:\tpanfrost\ndrm-client-id:\t{pid}\n"
                f"drm-engine-fragment:\t{(now - since) * 2e7:.0f} ns\ndrm-engine-vertex-tiler:\t0 ns\n"
                f"drm-resident-memory:\t{pid % 7 * 100 + 4} KiB\n",
            )
            listing += f"{'client':>20} {pid:5} 128   n    n     0          0\n"
        self.root.write("/sys/kernel/debug/dri/128/clients", listing)
        self.root.write(f"{self.gpu}/power/runtime_active_time", int((now - self.started) * 1000))

    def step(self):
        """Unlike the kernel's, these files can still be read once they are gone, so they are emptied."""
        pid, _ = self.clients.popleft()
        self.root.write_all(f"/proc/{pid}", {"stat": "", "fdinfo/3": "pos:\t0\n"})
        shutil.rmtree(self.root / f"/proc/{pid}")
        self.arrive()
        self.work()


def usage_of(pid):
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return {
        "KiB": int(status["RssAnon"].split()[0]),
        "threads": int(status["Threads"]),
        "descriptors": len(os.listdir(f"/proc/{pid}/fd")),
    }


def snapshots_of(exporter):
    with open(exporter.runtime / "metrics", "rb") as file:
        return int.from_bytes(file.read(12)[8:], "little")


def soak(exporter, crowd, seconds):
    """Returns each figure at each step, and the number of scrapes."""
    processes = {"sampler": exporter.pid, "HTTP": exporter.children()[0]}
    figures = collections.defaultdict(list)
    busy, scrapes, end = 0.0, 0, time.monotonic() + seconds
    while (now := time.monotonic()) < end:
        crowd.step()
        while True:
            response = exporter.get("/metrics")
            assert response.status == 200
            rows = [line for line in response.text.splitlines() if not line.startswith("#")]
            for total in (float(row.removeprefix(BUSY)) for row in rows if row.startswith(BUSY)):
                assert total >= busy
                busy = total
            assert exporter.get("/metrics", {"Accept-Encoding": "gzip"}).status == 200
            scrapes += 2
            time.sleep(0.02)
            if time.monotonic() > now + STEP_SECONDS:
                break
        figures["series"].append(len(rows))
        for who, pid in processes.items():
            for what, amount in usage_of(pid).items():
                figures[f"{who} {what}"].append(amount)
    assert busy > 0
    assert "other" in Metrics(response.text).by("mali_gpu_app_memory_bytes", "app")
    return figures, scrapes


def thirds(values):
    third = len(values) // 3
    return values[:third], values[third:-third], values[-third:]


@pytest.mark.parametrize(
    "seconds, allowed_kib", [(9, 128), pytest.param(1800, 32, marks=pytest.mark.long)], ids=["short", "long"]
)
def test_nothing_grows(start_exporter, fake_root, seconds, allowed_kib):
    crowd = Crowd(fake_root)
    exporter = start_exporter(fake_root.flag, "--sampling.interval=10ms")
    figures, scrapes = soak(exporter, crowd, seconds)

    samples = snapshots_of(exporter)
    print(f"{samples} samples, {scrapes} scrapes, {crowd.last_pid - 100} clients; least, median and most by thirds:")
    for name, values in figures.items():
        print(f"{name:20}", *(f"{min(v):5} {statistics.median(v):5.0f} {max(v):5} |" for v in thirds(values)))

    assert samples > 10 * seconds and max(figures["series"]) <= 500
    # The first third is left to settle: an application's totals are kept for ten minutes.
    for name, values in figures.items():
        _, middle, last = thirds(values)
        if name.endswith("KiB"):
            assert statistics.median(last) <= statistics.median(middle) + allowed_kib, name
        else:
            assert min(last) <= max(middle) + SWAY.get(name, 0), name
