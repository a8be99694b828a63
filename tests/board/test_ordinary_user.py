"""The service with no privilege, on a stock panfrost: it sees sleep, and nothing of the work."""

SCRIPT = """
exporter_prefix="setpriv --reuid 65534 --regid 65534 --clear-groups"
chmod 666 /dev/dri/renderD128
start_exporter
sleep 5; scrape started
sleep 30; scrape idle
gpu-load -d 90 -p 100 -t 0.5
sleep 6; scrape worked
stop_exporter
"""


def test_an_idle_gpu_is_left_asleep_and_a_burst_is_not_served_as_idle(board):
    guest = board.run(SCRIPT, gpu="t860", driver_args="")
    started, idle, worked = (guest.metrics(name) for name in ("started", "idle", "worked"))

    assert idle.get("mali_exporter_collector_problem", collector="hwcnt", reason="gate_off") == 1
    assert idle.value("mali_gpu_powered_seconds_total") == started.value("mali_gpu_powered_seconds_total")
    assert idle.value("mali_gpu_busy_ratio") == 0
    assert not {name for name in worked.names if name.startswith("mali_gpu_busy")}
    assert worked.get("mali_exporter_collector_problem", reason="no_busy_source") == 1
