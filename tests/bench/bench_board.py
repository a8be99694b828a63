"""Beside the peers on the virtual board: the real driver, every collector, and the kernel's time too.

In simulated time, which is QEMU's --icount, the guest's clock follows its instructions.
"""

import re

from peers import collectd_configuration
from usage import count_series, times_less

MINUTE = "Board (arm64, --icount): a minute, scraped with gzip every 15 s"
WAKES = "Board: distinct timer expiries a second"

MEASURE = r"""
    cpu() { for pid; do cat /proc/$pid/task/*/schedstat; done | awk '{ sum += $1 } END { printf "%.0f\n", sum }'; }
    # Not Pss_Shmem: the guest's root is in memory, so that would count all program code.
    memory() { for pid; do cat /proc/$pid/smaps_rollup; done | awk '/^Pss_Anon/ { sum += $2 } END { print sum }'; }
    scrape_all() {
        sleep 15
        for port in 9100 9101 9103; do curl -sS --compressed -o /tmp/$port 127.0.0.1:$port/metrics; done
    }
    gpu-load -d 30 -p 16.667 -m 8192 -t 600 >/dev/null &
    page-flip -m flip -r 60 -t 600 >/dev/null &
    prometheus-node-exporter --web.listen-address=127.0.0.1:9101 2>node.log &
    node=$!
    ip address add 127.0.0.2/8 dev lo # collectd binds nothing on a host with only 127.0.0.1
    collectd -f -C /share/collectd.conf >collectd.log 2>&1 &
    collectd=$!
    start_exporter
    ours=$(pidof mali-exporter)
    scrape_all
    scrape_all
    note() { read_clock; echo "$now $(cpu $ours) $(cpu $node) $(cpu $collectd)"; }
    note >/tmp/before
    for round in 1 2 3 4; do scrape_all; done
    note >/tmp/after
    echo "$(memory $ours) $(memory $node) $(memory $collectd)" >memory
    cat /proc/$exporter_pid/smaps >smaps
    cp /tmp/before /tmp/after /tmp/9100 /tmp/9101 /tmp/9103 .
"""


def test_a_minute(board, table):
    files = {"collectd.conf": collectd_configuration("", "/tmp", 9103)}
    guest = board.run(MEASURE, cpu="max", cpus=2, display=True, files=files, timeout=1500,
                      packages=["prometheus-node-exporter", "collectd-core", "libprotobuf-c1"])
    before, after = ([float(word) for word in guest.text(name).split()] for name in ("before", "after"))
    ours, node, collectd = ((after[i] - before[i]) / 1e6 * 60 / (after[0] - before[0]) for i in (1, 2, 3))
    memory = [int(word) * 1024 / 1e6 for word in guest.text("memory").split()]
    bodies = [(guest.folder / port).read_bytes() for port in ("9100", "9101", "9103")]
    for collector in (b"hwcnt", b"jobs", b"apps", b"devfreq", b"pmu", b"sensors", b"frames", b"system"):
        assert b'mali_exporter_collector_up{collector="%s"} 1' % collector in bodies[0]

    table(MINUTE, "", "series", "CPU", "Pss_Anon", "our CPU under it")
    goals = ["", times_less(ours, node, 2), f"{collectd / ours:.1f}x"]
    for row in zip(("mali-exporter", "node_exporter", "collectd"), bodies, (ours, node, collectd), memory, goals):
        table(MINUTE, row[0], count_series(row[1]), f"{row[2]:.0f} ms", f"{row[3]:.2f} MB", row[4])


COUNT_WAKES = r"""
    tracing=/sys/kernel/tracing
    # A timer that wakes one of our threads does so from inside its expiry.
    watch() {
        echo >$tracing/trace
        grep -i pmu /proc/interrupts >/tmp/$1.before || true
        echo 1 >$tracing/tracing_on
        sleep 60
        echo 0 >$tracing/tracing_on
        cat $tracing/trace >$1.trace
        grep -i pmu /proc/interrupts | cat /tmp/$1.before - >$1.interrupts
    }
    start_exporter
    echo 0 >$tracing/tracing_on
    echo 'comm == "mali-exporter"' >$tracing/events/sched/sched_waking/filter
    echo 1 >$tracing/events/sched/sched_waking/enable
    sleep 20
    watch sleeping
    gpu-load -d 30 -p 16.667 -t 600 >/dev/null &
    sleep 20
    watch busy
"""


def test_wake_ups(board, table):
    guest = board.run(COUNT_WAKES, cpu="max", timeout=1500)
    table(WAKES, "", "wake-ups", "goal", "the PMU's own interrupts")
    for state, goal in (("busy", 3), ("sleeping", 1)):
        # Those in a hard interrupt are timers and the GPU's answers to our own requests, which follow at once.
        times = list(map(float, re.findall(r"\] \S*[hH]\S* +([\d.]+): sched_waking", guest.text(f"{state}.trace"))))
        distinct = sum(later - earlier > 0.02 for earlier, later in zip([0.0, *times], times))
        first, last = (sum(map(int, line.split()[1:3])) for line in guest.text(f"{state}.interrupts").splitlines())
        assert distinct > 0
        table(WAKES, f"{state} GPU", f"{distinct / 60:.2f}", goal, f"{(last - first) / 60:.2f}")
