"""Faults with the real drivers and every collector on. faults.sh causes them."""

import re
import subprocess

import pytest

from harness import Metrics
from harness.build import BOARD, build_board
from harness.faults import Scrape, assert_survived

BUSY, PEAK = "mali_gpu_busy_ratio", "mali_gpu_busy_peak_ratio"
BANDWIDTH = "mali_gpu_bus_bytes_per_second"

# A peak may be over half a second, which holds no whole number of the load's periods.
LOAD = {BUSY: (0.67, 0.73), PEAK: (0.65, 0.75), "mali_gpu_temperature_celsius": (45, 45)}
STEADY = LOAD | {BANDWIDTH: (47.5e6, 48.5e6)}
# The fault itself ends the load for a while, and a GPU that sleeps moves no bytes.
PAUSED_LOAD = LOAD | {BUSY: (0, 0.73), PEAK: (0, 0.75)}
PAUSED = PAUSED_LOAD | {BANDWIDTH: (0, 48.5e6)}

# For each boot and fault: the values that may be served, and the reasons that must be told.
DRIVER_FAULTS = ("late_driver", "rebind", "unload")
BOOTS = {
    "panfrost": {name: (PAUSED, ["gpu: no_gpu"]) for name in DRIVER_FAULTS},
    "lima": {name: (PAUSED_LOAD, ["gpu: no_gpu"]) for name in DRIVER_FAULTS},
    "counters": {
        "counters_taken": (PAUSED, ["hwcnt: in_use"]),
        "switches_flipped": (STEADY, ["hwcnt: gate_off"]),
        # A job that hangs is half a second more of work.
        "gpu_reset": (STEADY | {BUSY: (0.67, 1), PEAK: (0.67, 1)}, ["hwcnt: counters_reset"]),
    },
    "system": {"cpu_offline": (STEADY, []), "clock_jumps": (STEADY, []), "long_idle": (PAUSED, [])},
    "processes": {
        "both_stopped": (STEADY, ["exporter: paused"]),
        "sampler_stopped": (STEADY, ["exporter: paused"]),
        "http_stopped": (STEADY, ["exporter: http_replaced"]),
    },
    "files": {
        "runtime_deleted": (STEADY, []),
        "local_user": (STEADY, []),
        "leases": (PAUSED, ["apps: hidden_processes"]),
        "runtime_full": (STEADY, ["exporter: no_resources", "apps: profiling_off"]),
    },
}


@pytest.fixture(scope="module")
def boot(board, tmp_path_factory):
    files = {"faults.sh": BOARD / "faults.sh", "hold-leases": tmp_path_factory.mktemp("guest") / "hold-leases"}
    build_board("arm64")
    compiler = [BOARD / "cross", "sh", "-c", '$CC -D_GNU_SOURCE "$0" -o "$1"']
    subprocess.run([*compiler, BOARD / "hold-leases.c", files["hold-leases"]], check=True)
    guests = {}

    def run_once(name):
        if name not in guests:
            guests[name] = None
            script = "\n".join([". ./faults.sh", *(f"episode {fault}" for fault in BOOTS[name])])
            gpu = "mali400-devfreq" if name == "lima" else "t860"
            guests[name] = board.run(script, gpu=gpu, files=files, allow_kernel_warnings=True, timeout=600)
        assert guests[name], "the script failed in an earlier test"
        return guests[name]

    return run_once


@pytest.mark.parametrize("group, name", [(group, name) for group in BOOTS for name in BOOTS[group]])
def test_the_service_survives(boot, group, name):
    guest, (known, told) = boot(group), BOOTS[group][name]
    found = re.findall(r"^@began (\S+)\n(.*?)^@ended (\S+)", guest.text(f"{name}.scrapes"), re.M | re.S)
    scrapes = [Scrape(float(began), float(ended), Metrics(body) if body else None) for began, body, ended in found]
    assert_survived(scrapes, guest.text(f"{name}.log"), known, told)
    assert ": stuck: " not in guest.text(f"{name}.log")

    trouble = re.findall(r".*(?:WARNING:|BUG|Oops|Internal error:|nobody cared).*", guest.text(f"{name}.dmesg"))
    # docs/counters.md: the driver cannot end a session that met a reset without this one.
    if name == "gpu_reset" and trouble and "panfrost_mmu_as_put" in trouble[0]:
        del trouble[0]
    assert trouble == []
