"""How cost grows with the work, on the virtual board, and top beside nvtop."""

import shutil

import pytest

from usage import times_less

# cost NAME SECONDS PID...: microseconds of CPU a second, between the scrapes NAME-0 and NAME-1.
COST = r"""
    cpu() { for pid; do cat /proc/$pid/task/*/schedstat; done | awk '{ sum += $1 } END { printf "%.0f\n", sum }'; }
    cost() {
        local name=$1 seconds=$2 before began
        shift 2
        [ -z "${exporter_pid-}" ] || scrape $name-0
        read_clock; began=$now; before=$(cpu "$@")
        sleep $seconds
        echo "$(cpu "$@") $before" >/tmp/cost; read_clock
        awk -v seconds="$now" -v began=$began '{ print ($1 - $2) / 1000 / (seconds - began) }' /tmp/cost >$name.cost
        [ -z "${exporter_pid-}" ] || scrape $name-1
    }
"""
GROWTH = "Board: the sampling process's CPU time a second, with a stock panfrost"


def cost(guest, name):
    return float(guest.text(f"{name}.cost"))


def test_jobs(board, table):
    guest = board.run(COST + """
        start_exporter
        for programs in 1 10; do
            for i in $(seq $programs); do gpu-load -d 2 -p 1 -t 10 >/dev/null & loads="${loads-} $!"; done
            sleep 4
            cost jobs$programs 4 $exporter_pid
            kill $loads; wait $loads || true; loads=
        done
    """, driver_args="", timeout=900)
    for name in ("jobs1", "jobs10"):
        first, last = guest.metrics(f"{name}-0"), guest.metrics(f"{name}-1")
        jobs = last.total("mali_gpu_jobs_total") - first.total("mali_gpu_jobs_total")
        rate = jobs / (last.value(stamp := "mali_exporter_sample_timestamp_seconds") - first.value(stamp))
        assert not last.select("mali_exporter_collector_problem", reason="lost_records")
        spent = cost(guest, name)
        table(GROWTH, f"{rate:.0f} jobs a second", f"{spent:.0f} us", f"{spent / rate:.1f} us a job")


def test_clients_and_other_processes(board, table):
    guest = board.run(COST + """
        start_exporter
        gpu-load -d 30 -p 100 -t 3000 >/dev/null &
        more() { local count=$1; shift; for i in $(seq $count); do "$@" >/dev/null & done; sleep 15; }
        sleep 5
        cost alone 30 $exporter_pid
        more 500 sleep 3000
        cost others500 30 $exporter_pid
        more 4500 sleep 3000
        cost others5000 30 $exporter_pid
        more 9 gpu-load -t 0.1 -w 3000
        cost clients10 30 $exporter_pid
        more 90 gpu-load -t 0.1 -w 3000
        cost clients100 30 $exporter_pid
    """, driver_args="", memory=2048, timeout=3000)
    assert guest.metrics("clients100-1").value("mali_gpu_clients") == 100
    cases = {"alone": "1 client", "others500": "and 500 other processes", "others5000": "and 5,000 other processes"}
    for name, words in (cases | {"clients10": "and 10 clients", "clients100": "and 100 clients"}).items():
        table(GROWTH, words, f"{cost(guest, name):.0f} us")


@pytest.fixture
def nvtop(unpack, tmp_path):
    """The first Debian release whose nvtop knows panfrost, with the libraries that it needs."""
    root = unpack("trixie:arm64", "nvtop", "libc6", "libncursesw6", "libtinfo6", "libsystemd0", "libcap2", "libudev1")
    (tmp_path / "nvtop").mkdir()
    for file in [root / "usr/bin/nvtop", *root.glob("usr/lib/aarch64-linux-gnu/l*.so.?")]:
        shutil.copy(file, tmp_path / "nvtop")
    return tmp_path / "nvtop"


def test_top_beside_nvtop(board, nvtop, table):
    guest = board.run(COST + """
        export TERM=xterm
        watch_for() {
            local name=$1; shift
            "$@" <>/dev/tty2 >&0 2>$name.log &
            sleep 5
            cost $name 30 $!
            kill $!; wait $! || true
        }
        stty -F /dev/tty2 rows 24 cols 80
        gpu-load -d 30 -p 16.667 -t 3000 >/dev/null &
        watch_for nvtop nvtop/ld-linux-aarch64.so.1 --library-path nvtop:/usr/lib/aarch64-linux-gnu nvtop/nvtop -d 10
        cp /dev/vcs2 nvtop.screen
        watch_for alone mali-exporter top
        start_exporter
        watch_for beside mali-exporter top
    """, files={"nvtop": nvtop}, timeout=3000)
    section = "Board: CPU time a second, refreshing each second"
    table(section, "nvtop", f"{cost(guest, 'nvtop'):.0f} us")
    for name, words in (("alone", "top with its own collectors"), ("beside", "top beside the service")):
        table(section, words, f"{cost(guest, name):.0f} us", times_less(cost(guest, name), cost(guest, "nvtop"), 1))


def test_record_at_a_kilohertz(board, table):
    guest = board.run(COST + """
        gpu-load -d 30 -p 16.667 -t 3000 >/dev/null &
        mali-exporter record --sampling.interval=1ms -e all --output=/tmp/log.csv &
        sleep 3
        cost record 3 $!
        kill $!; wait $!
        wc -l </tmp/log.csv >rows
    """, gpu="g57", timeout=900)
    assert int(guest.text("rows")) > 4000
    share = cost(guest, "record") / 1e6
    table("record at 1 kHz with all counters", "on the board, with the driver's time", f"{share:.1%} of a core")
