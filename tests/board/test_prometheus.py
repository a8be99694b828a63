"""From the real panfrost driver into a real Prometheus."""

import time

import pytest

from harness import wait_until

BUS_BYTES = 16
WRITE_BEATS, READ_BEATS = 30, 31
# Scrapes and samples both come each second, so a rate can be out by a whole sample at either end.
WINDOW = 30


def model_bytes_per_second(counter_index):
    """The t860's one L2 slice, by the formula in README.md."""
    return (3 * 1_000_000 + counter_index * 100) * BUS_BYTES


@pytest.mark.alone
def test_prometheus_sees_the_load_and_the_bandwidth(board, start_prometheus):
    script = """
        start_exporter
        gpu-load -d 30 -p 50 -t 300 &
        touch ready
        wait_for_host done
        kill $!
        stop_exporter
    """
    with board.start(script, forward=9100, paced=True) as guest:
        guest.wait_for("ready")
        prometheus = start_prometheus(guest.address)
        wait_until(lambda: prometheus.query("mali_gpu_hwcnt_observed_seconds_total > 0"), "the counters", 60)
        time.sleep(WINDOW + 3)
        over = f"[{WINDOW}s]"
        gauge = prometheus.value("mali_gpu_busy_ratio")
        rate = prometheus.value(f"rate(mali_gpu_busy_seconds_total{over})")
        bandwidth = {
            direction: (
                prometheus.value(f'mali_gpu_bus_bytes_per_second{{direction="{direction}"}}'),
                prometheus.value(
                    f'rate(mali_gpu_bus_bytes_total{{direction="{direction}"}}{over})'
                    f" / on (gpu) rate(mali_gpu_hwcnt_observed_seconds_total{over})"
                ),
            )
            for direction in ("read", "write")
        }
        from_jobs = prometheus.query('mali_gpu_busy_source_info{source="jobs"}')
        guest.signal("done")
        guest.finish()

    print(f"busy {gauge} and {rate}; bandwidth {bandwidth}")
    assert from_jobs
    assert gauge == pytest.approx(0.30, abs=0.03)
    assert rate == pytest.approx(0.30, abs=0.03)
    assert bandwidth["read"] == pytest.approx((model_bytes_per_second(READ_BEATS),) * 2, rel=0.01)
    assert bandwidth["write"] == pytest.approx((model_bytes_per_second(WRITE_BEATS),) * 2, rel=0.01)
