"""Sensors that hang, in a tree of files laid out as an Odroid XU3's."""

import os

import pytest

FILES = {
    "mali_gpu_temperature_celsius": "/sys/class/thermal/thermal_zone4/temp",
    "mali_rail_power_watts": "/sys/class/hwmon/hwmon0/power1_input",
}
VALUES = {
    "mali_gpu_temperature_celsius": 58,
    "mali_gpu_power_watts": 1.5,
    "mali_rail_power_watts": 3,
    "mali_gpu_cooling_state": 2,
    "mali_gpu_frequency_hertz": 420e6,
}


def lay_out_xu3(root):
    gpu = root.add_gpu("11800000.gpu", compatible="arm,mali-t628")
    root.write(f"{gpu}/devfreq/11800000.gpu/cur_freq", 420_000_000)
    root.write("/proc/device-tree/compatible", "hardkernel,odroid-xu3\0samsung,exynos5800\0")
    root.write_all("/sys/class/thermal/thermal_zone4", {"type": "gpu-thermal\n", "temp": 58000})
    root.write_all(
        "/sys/class/thermal/cooling_device0",
        {"type": "devfreq-11800000.gpu\n", "cur_state": 2, "max_state": 6},
    )
    for number, (address, microwatts) in enumerate({"0040": 3000000, "0044": 1500000}.items()):
        hwmon, chip = f"/sys/class/hwmon/hwmon{number}", f"/sys/devices/i2c-0/0-{address}"
        root.write_all(hwmon, {"name": "ina231\n", "power1_input": microwatts})
        root.mkdir(chip)
        root.link(f"{hwmon}/device", chip)


@pytest.mark.parametrize("lost", FILES)
def test_a_sensor_that_hangs_loses_only_itself(fake_root, start_exporter, lost):
    lay_out_xu3(fake_root)
    (fake_root / FILES[lost]).unlink()
    os.mkfifo(fake_root / FILES[lost])
    exporter = start_exporter(fake_root.flag, "--sampling.interval=100ms")

    metrics = exporter.scrape_until(
        lambda m: m.get("mali_exporter_collector_problem", collector="sensors", reason="stuck")
    )
    assert {name: metrics.get(name) for name in VALUES} == {**VALUES, lost: None}
    assert metrics.value("mali_exporter_collector_up", collector="sensors") == 0

    energy = metrics.value("mali_gpu_energy_joules_total")
    exporter.scrape_until(lambda m: m.value("mali_gpu_energy_joules_total") > energy)
    assert exporter.get("/-/healthy").status == 200
    exporter.process.terminate()
    assert exporter.process.wait(timeout=10) == 0
