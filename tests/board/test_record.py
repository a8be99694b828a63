"""record and trace on the real drivers."""

from collections import Counter

import pytest
from harness.recordings import Trace, rows_of, total

HERTZ = 800_000_000


def rows_in(guest, name):
    return rows_of((guest.folder / name).read_bytes())


def test_record_at_10_ms_loses_nothing_in_30_s(board):
    guest = board.run(
        f"""
        pin_clock {HERTZ}
        mali-exporter record --sampling.interval=10ms --metrics=default,busy_seconds -e all \\
            -o /tmp/run.csv -- gpu-load -d 30 -t 30 2>/tmp/errors
        cp /tmp/run.csv /tmp/errors .
        """,
    )
    rows = rows_in(guest, "run.csv")
    assert guest.text("errors") == ""
    assert len(rows) >= 3000
    assert [total(rows, name) for name in ("missed_ticks", "dropped_rows", "carried_cells")] == [0, 0, 0]
    assert all(float(row["interval_seconds"]) == pytest.approx(0.01, abs=0.005) for row in rows[:-1])
    assert all("" not in row.values() for row in rows)

    assert total(rows, "gpu0.jobs.fragment") == total(rows, "gpu0.hwcnt.frontend.JS0_JOBS") == 300
    assert total(rows, "gpu0.active_cycles") == total(rows, "gpu0.hwcnt.frontend.GPU_ACTIVE") == 9 * HERTZ
    assert total(rows, "gpu0.busy_seconds") == pytest.approx(9, rel=0.03)
    seconds = total(rows, "interval_seconds")
    assert total(rows, "gpu0.hwcnt.frontend.MESSAGES_SENT") == pytest.approx(1_000_400 * seconds, rel=1e-4)
    # A job of 30 ms in every 100 fills two rows and leaves six idle.
    ratios = Counter(round(float(row["gpu0.busy_ratio"]), 2) for row in rows)
    assert ratios[1] >= 600 and ratios[0] >= 1800


def test_a_saturated_sample_leaves_empty_cells_and_is_not_added_to_the_next(board):
    guest = board.run(
        """
        mali-exporter record --sampling.interval=100ms -e MESSAGES_SENT -o /tmp/run.csv -- sh -c '
            sleep 0.35; kill -STOP $PPID; sleep 2; kill -CONT $PPID; sleep 0.5' 2>/tmp/errors
        cp /tmp/run.csv /tmp/errors .
        """,
        set={"rate-scale": 1000},
    )
    rows = rows_in(guest, "run.csv")
    (stalled,) = (row for row in rows if row["gpu0.hwcnt.frontend.MESSAGES_SENT"] == "")
    assert int(stalled["missed_ticks"]) >= 18
    assert "ticks were missed" in guest.text("errors") and "1 rows lack a count" in guest.text("errors")
    rows.remove(stalled)
    for row in rows:
        counted_seconds = float(row["gpu0.hwcnt.frontend.MESSAGES_SENT"]) / 1_000_400_000
        assert counted_seconds == pytest.approx(float(row["interval_seconds"]), abs=0.01)


WORK = """
    page-flip -r 30 -t 1 >/tmp/flips &
    /tmp/second -e fragment -d 40 -p 50 -t 1 -w 0.3 &
    /tmp/geometry -e vertex -d 20 -p 100 -t 1 -w 0.3 &
    gpu-load -e fragment -d 40 -p 100 -t 1 -w 0.3
    wait
"""


@pytest.fixture(scope="module", params=[("t860", "6.12"), ("mali400", "6.1")], ids="-".join)
def traced(request, board):
    gpu, kernel = request.param
    guest = board.run(
        """
        cp work /tmp; cd /tmp
        cp "$(which gpu-load)" /tmp/second
        cp "$(which gpu-load)" /tmp/geometry
        mali-exporter trace -o alone.json -- sh work
        start_exporter --hwcnt.hold=always
        mali-exporter trace -o beside.json -- sh work
        mali-exporter record --sampling.interval=100ms --metrics=default,busy_seconds,display_frames \\
            -o beside.csv -- sh work
        stop_exporter
        umount /sys/kernel/tracing /sys/kernel/debug/tracing /sys/kernel/debug 2>/dev/null || true
        mali-exporter trace -o refused.json -- touch started 2>refusal || echo $? >status
        ls >listing; cp alone.json beside.* refusal status listing /share
        """,
        gpu=gpu,
        kernel=kernel,
        display=True,
        files={"work": WORK},
    )
    guest.is_lima = gpu == "mali400"
    guest.vertex_engine = "vertex" if guest.is_lima else "vertex_compute"
    return guest


@pytest.mark.parametrize("name", ["alone.json", "beside.json"])
def test_a_trace_holds_exactly_the_submitted_jobs(traced, name, read_trace):
    trace = Trace(traced.text(name))
    assert Counter((run["name"], run["args"]["engine"]) for run in trace.runs) == {
        ("gpu-load", "fragment"): 10,
        ("second", "fragment"): 20,
        ("geometry", traced.vertex_engine): 10,
    }
    assert len({run["args"]["pid"] for run in trace.runs}) == 3
    assert len(trace.waits) == 40
    # Switching the display on and off can each count as a frame.
    assert 30 <= len(trace.frames) <= 32
    assert not trace.select(cat="loss")
    assert traced.is_lima or max(trace.counter("gpu0.active_cycles/s")) > 0
    assert traced.is_lima or min(trace.counter("gpu0.frequency_hertz")) >= 200e6

    tracks = {name.split("/")[1]: track for name, track in read_trace(traced.folder / name).items()}
    assert Counter(tracks["fragment"]["slices"]) == {"gpu-load": 10, "second": 20}
    assert tracks[traced.vertex_engine]["slices"] == ["geometry"] * 10
    assert len(tracks["display 0"]["slices"]) == len(trace.frames)


def test_record_beside_the_service(traced):
    rows = rows_in(traced, "beside.csv")
    assert total(rows, "gpu0.jobs.fragment") == 30
    assert total(rows, f"gpu0.jobs.{traced.vertex_engine}") == 10
    assert total(rows, "gpu0.busy_seconds") >= 0.78
    assert traced.is_lima or total(rows, "gpu0.active_cycles") >= 0.8 * 200e6
    assert 30 <= sum(float(row["display.frames"] or 0) for row in rows) <= 32


def test_trace_refuses_without_the_events(traced):
    assert traced.text("status") == "1\n"
    assert "mount -t tracefs" in traced.text("refusal")
    assert not {"started", "refused.json"} & set(traced.text("listing").split())
