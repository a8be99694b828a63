"""What `make install` installs, under real systemd and under BusyBox."""

import re

import pytest
from harness import make
from harness.packaging import SCRAPE_LOADED

PRELUDE = SCRAPE_LOADED + """
    cp -r root/. /
    switch() { cat "$gpu/profiling"; }
    switch_is() { [ "$(switch)" = "$1" ]; }

    # save_identities NAME PID: of that process and of its HTTP process.
    save_identities() {
        cat "/proc/$2/status" >"$1.sampler"
        cat "$(grep -ls "^PPid:.$2$" /proc/[0-9]*/status)" >"$1.http"
    }
"""

SYSTEMD = """
    property() { systemctl show -P "$1" mali-exporter; }
    has_ended() { [ "$(wc -l <endings)" -ge "$1" ]; }
    was_fed_since() { [ "$(property WatchdogTimestampMonotonic)" != "$1" ]; }
    has_failed() { systemctl -q is-failed mali-exporter; }
    drop_ins=/etc/systemd/system/mali-exporter.service.d
    examples=/usr/share/doc/mali-exporter/examples
    textfiles=/var/lib/prometheus/node-exporter
    trap 'journalctl -o cat -u mali-exporter >/share/journal.log' EXIT
    rm /etc/init.d/mali-exporter
    mkdir -p $drop_ins $textfiles
    printf '[web]\\nlisten-address = :9100\\n[textfile]\\ndirectory = %s\\n' $textfiles >>/etc/mali-exporter.conf

    start_exporter
    scrape_loaded by-hand
    stop_exporter
    rm -r /run/mali-exporter

    cp $examples/textfile.conf $drop_ins
    printf '%s\\n' '[Service]' WatchdogSec=10 TimeoutAbortSec=100ms RestartSec=100ms >$drop_ins/test.conf
    echo "ExecStopPost=+/bin/sh -c 'echo \\$SERVICE_RESULT \\$(cat $gpu/profiling) >>/share/endings'" \\
        >>$drop_ins/test.conf
    touch endings
    systemd-sysusers mali-exporter.conf
    systemd-tmpfiles --create mali-exporter.conf
    systemctl enable --no-reload mali-exporter
    systemctl start mali-exporter
    fed=$(property WatchdogTimestampMonotonic)
    systemd-analyze security mali-exporter >security
    scrape_loaded unit
    cp $textfiles/mali-exporter.prom textfile.prom
    main=$(property MainPID)
    save_identities unit $main
    id -u mali-exporter >uid
    cat /proc/$main/mounts >mounts
    mali-exporter --once >beside.prom

    printf '[hwcnt]\\nraw = GPU_ACTIVE\\nhold = always\\n' >>/etc/mali-exporter.conf
    systemctl reload mali-exporter
    wait_until 60 has_metric '^mali_gpu_hwcnt_total' 2>/dev/null
    ls -l /proc/$main/fd >descriptors || true
    wait_until 30 was_fed_since "$fed"
    echo $main $(property MainPID) >reload.pids

    gpu-load -t 900 >/dev/null &
    endings=0
    for ending in 'kill -STOP $(property MainPID)' 'kill -KILL $(property MainPID)' 'systemctl stop mali-exporter'; do
        wait_until 60 exporter_is_healthy
        wait_until 60 switch_is 1
        eval "$ending"
        endings=$((endings + 1))
        wait_until 60 has_ended $endings
    done
    cp endings three-endings
    ls -d /run/mali-exporter >runtime

    printf '[web]\\nlisten-address = 127.0.0.1:1\\n' >/etc/mali-exporter.conf
    systemctl start mali-exporter.socket
    property ActiveState >state.before-scrape
    scrape activated
    systemctl stop mali-exporter.socket mali-exporter

    echo 'no-such-key = 1' >>/etc/mali-exporter.conf
    systemctl start mali-exporter 2>/dev/null || wait_until 30 has_failed
    property SubState >state.misconfigured

    printf '[sampling]\\ninterval = 250ms\\n' >/etc/mali-exporter.conf
    chmod 660 /dev/dri/renderD128
    rm $drop_ins/*
    cp $examples/no-capabilities.conf $drop_ins
    systemctl daemon-reload
    systemctl start mali-exporter
    wait_for_metric mali_gpu_pixels_total
    wait_for_metric mali_gpu_busy_ratio
    scrape unprivileged
    save_identities unprivileged "$(property MainPID)"
"""

SYSVINIT = """
    # try NAME ACTION
    try() { /etc/init.d/mali-exporter "$2" >"$1.out" 2>&1 && echo 0 >"$1.status" || echo $? >"$1.status"; }
    syslogd -O /share/syslog.log
    echo mali-exporter:x:990:990::/:/bin/false >>/etc/passwd
    gpu-load -t 900 >/dev/null &

    try status-before status
    try start start
    wait_until 30 exporter_is_healthy
    wait_until 30 switch_is 1
    read -r first </run/mali-exporter.pid
    save_identities init "$first"
    id -u mali-exporter >uid
    try start-again start
    try status-running status

    printf '[hwcnt]\\nraw = GPU_ACTIVE\\n' >>/etc/mali-exporter.conf
    try reload reload
    wait_until 60 has_metric '^mali_gpu_hwcnt_total' 2>/dev/null
    echo "$first" $(cat /run/mali-exporter.pid) >pids

    cp /usr/bin/mali-exporter /usr/bin/upgrade && mv /usr/bin/upgrade /usr/bin/mali-exporter
    try stop stop
    [ ! -e "/proc/$first/exe" ] || fail "still running after an upgrade and a stop"
    switch >switch.stopped
    try reload-stopped reload

    try restart restart
    wait_until 30 switch_is 1
    read -r pid </run/mali-exporter.pid
    kill -KILL "$pid"
    wait_until 10 test ! -e "/proc/$pid/exe"
    try status-killed status
    try stop-killed stop
    switch >switch.killed

    sleep 900 &
    stranger=$!
    echo $stranger >/run/mali-exporter.pid
    try stop-stale stop
    echo $stranger >/run/mali-exporter.pid
    try start-stale start
    wait_until 30 exporter_is_healthy
    try stop-last stop
    grep State /proc/$stranger/status >stranger

    printf '[sampling]\\nintreval = 1s\\n' >/etc/mali-exporter.conf
    try misconfigured start
    try status-misconfigured status
    printf '[web]\\nuser = no-such-user\\n' >/etc/mali-exporter.conf
    try failing-later start
    wait_until 10 grep -q no-such-user syslog.log
"""


@pytest.fixture(scope="module")
def installed(board, tmp_path_factory):
    root = tmp_path_factory.mktemp("root")
    make("install", f"DESTDIR={root}", "PREFIX=/usr", arch="arm64")
    return {"root": root}


def field(guest, name, key):
    return re.search(rf"^{key}:\s+(\S+)", guest.text(name), re.MULTILINE)[1]


def word(guest, name):
    return guest.text(name).strip()


def problems(metrics):
    found = metrics.select("mali_exporter_collector_problem")
    return {(sample.labels["collector"], sample.labels["reason"]) for sample in found}


@pytest.mark.alone
class TestSystemd:
    @pytest.fixture(scope="class")
    def guest(self, board, installed):
        return board.run(PRELUDE + SYSTEMD, systemd=True, files=installed, timeout=900, real_time=True)

    def test_serves_the_same_as_root_by_hand(self, guest):
        by_hand, unit = guest.metrics("by-hand"), guest.metrics("unit")
        assert set(unit.names) >= set(by_hand.names) >= {"mali_cpu_cycles_total", "mali_gpu_clients"}
        assert not {reason for _, reason in problems(unit)} & {"no_permission", "hidden_processes"}

    def test_is_rated_well(self, guest):
        assert float(re.search(r"Overall exposure level.*: ([\d.]+)", guest.text("security"))[1]) <= 3.5

    def test_http_process_has_its_own_user_and_no_capability(self, guest):
        assert field(guest, "unit.http", "Uid") == word(guest, "uid") != "0"
        assert int(field(guest, "unit.http", "CapPrm"), 16) == 0

    def test_can_guard_the_counters_against_an_unbind(self, guest):
        assert "/drivers/panfrost/unbind" in guest.text("descriptors")

    def test_only_the_switches_of_the_kernel_are_writable(self, guest):
        access = {line.split()[1]: line.split()[3][:2] for line in guest.text("mounts").splitlines()}
        assert [access[path] for path in ("/", "/proc/sys", "/sys")] == ["ro"] * 3
        assert [access[path] for path in ("/sys/devices", "/sys/kernel/debug/dri")] == ["rw"] * 2

    def test_a_command_works_beside_it(self, guest):
        assert "mali_gpu_hwcnt_observed_seconds_total" in guest.metrics("beside")

    def test_reloads_in_the_same_process(self, guest):
        before, after = guest.text("reload.pids").split()
        assert before == after

    def test_restores_the_switch_after_a_hang_a_crash_and_a_stop(self, guest):
        assert guest.text("three-endings").splitlines() == ["watchdog 0", "signal 0", "success 0"]
        assert word(guest, "runtime") == "/run/mali-exporter"

    def test_bad_configuration_is_reported_and_not_retried(self, guest):
        assert word(guest, "state.misconfigured") == "failed"
        assert "no-such-key" in guest.text("journal.log")

    def test_textfile_drop_in(self, guest):
        assert guest.metrics("textfile").value("mali_gpus") == 1

    def test_socket_activation(self, guest):
        assert word(guest, "state.before-scrape") != "active"
        assert guest.metrics("activated").value("mali_gpus") == 1

    def test_drop_in_without_capabilities(self, guest):
        assert field(guest, "unprivileged.sampler", "Uid") == word(guest, "uid")
        assert int(field(guest, "unprivileged.sampler", "CapBnd"), 16) == 0
        metrics = guest.metrics("unprivileged")
        assert {"mali_gpu_frequency_hertz", "mali_gpu_temperature_celsius"} <= set(metrics.names)
        assert {("pmu", "no_permission"), ("jobs", "no_permission")} <= problems(metrics)


class TestSysvinit:
    @pytest.fixture(scope="class")
    def guest(self, board, installed):
        return board.run(PRELUDE + SYSVINIT, files=installed, exporter=False)

    @pytest.mark.parametrize(
        "step, status",
        {
            **dict.fromkeys(["start", "start-again", "status-running", "reload", "stop", "restart"], 0),
            **dict.fromkeys(["stop-killed", "stop-stale", "start-stale", "stop-last"], 0),
            **dict.fromkeys(["status-killed", "misconfigured", "failing-later"], 1),
            **dict.fromkeys(["status-before", "status-misconfigured"], 3),
            "reload-stopped": 7,
        }.items(),
    )
    def test_exit_status(self, guest, step, status):
        assert int(guest.text(f"{step}.status")) == status, guest.text(f"{step}.out")

    def test_one_process_outlasts_a_second_start_and_a_reload(self, guest):
        before, after = guest.text("pids").split()
        assert before == after

    def test_http_process_has_its_own_user(self, guest):
        assert field(guest, "init.http", "Uid") == word(guest, "uid") != "0"

    def test_logs_to_syslog(self, guest):
        assert re.search(r"daemon.info mali-exporter\[\d+\]: listening on", guest.text("syslog.log"))

    def test_stop_restores_the_switch_even_after_a_crash(self, guest):
        assert (word(guest, "switch.stopped"), word(guest, "switch.killed")) == ("0", "0")

    def test_stale_pid_file_harms_no_other_process(self, guest):
        assert "sleeping" in guest.text("stranger")

    def test_bad_configuration_is_reported(self, guest):
        assert "intreval" in guest.text("misconfigured.out")
        assert "intreval" in guest.text("syslog.log")
