"""doctor, stat and top against the real drivers."""

import json

import pytest

LOAD = "gpu-load -d 50 -p 400 -t 4"
LOAD_SECONDS, LOAD_JOBS = 2.0, 10
AS_NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups"


def load(guest, name):
    return json.loads((guest.folder / f"{name}.json").read_text())


def problems(report, feature):
    return {problem["reason"]: problem for problem in report["features"][feature]["problems"]}


class TestPanfrost:
    @pytest.fixture(scope="class")
    def guest(self, board):
        return board.run(f"""
            gate=/sys/module/panfrost/parameters/unstable_ioctls
            strace -f -o doctor.calls -e trace=openat mali-exporter doctor --json >gate-off.json
            echo "$(cat $gate) $(cat $gpu/profiling)" >switches
            {AS_NOBODY} mali-exporter doctor --json >unprivileged.json
            mali-exporter stat --json -- {LOAD} >stock.json

            echo 1 >$gate
            mali-exporter doctor --json >working.json
            perfcnt watch 1 600 >/dev/null &
            wait_until 30 grep -q active $gpu/power/runtime_status
            mali-exporter doctor --json >taken.json
            kill $! && wait $! || true

            mali-exporter stat --json -e js0_jobs -- {LOAD} >alone.json
            start_exporter --hwcnt.hold=always
            mali-exporter stat --json -e js0_jobs -- {LOAD} >beside.json
            gpu-load -d 50 -p 200 -t 6 >/dev/null &
            sleep 2
            strace -f -o top.calls -e trace=openat mali-exporter top --json --duration=3s >top.lines
            wait $!
            scrape after
            stop_exporter
        """, driver_args="")

    def test_doctor_cures_the_gate_and_changes_nothing(self, guest):
        report = load(guest, "gate-off")
        assert report["gpus"][0]["model"] == "Mali-T860"
        assert report["features"]["busy"]["state"] == "working"
        assert report["features"]["counters"]["state"] == "missing"
        gate = problems(report, "counters")["gate_off"]
        assert "options panfrost unstable_ioctls=1" in gate["cure"] and "taints" in gate["cost"]
        assert (guest.folder / "switches").read_text() == "N 0\n"
        calls = (guest.folder / "doctor.calls").read_text().splitlines()
        assert any("/sys/" in call for call in calls)
        assert [call for call in calls if "O_WRONLY" in call or "O_CREAT" in call] == []

    def test_doctor_sees_the_cure_work(self, guest):
        assert load(guest, "working")["features"]["counters"] == {"state": "working", "note": None, "problems": []}

    def test_doctor_cures_taken_counters(self, guest):
        assert "Stop the other program" in problems(load(guest, "taken"), "counters")["in_use"]["cure"]

    def test_doctor_cures_missing_privileges(self, guest):
        report = load(guest, "unprivileged")
        assert report["features"]["clock"]["state"] == "working"
        assert report["features"]["busy"]["state"] == "missing"
        assert "usermod -aG render" in problems(report, "counters")["no_permission"]["cure"]
        assert "CAP_DAC_READ_SEARCH" in problems(report, "busy")["no_permission"]["cure"]
        assert "CAP_SYS_ADMIN" in problems(report, "cpu_counters")["no_permission"]["detail"]
        assert "CAP_SYS_PTRACE" in problems(report, "applications")["hidden_processes"]["cure"]

    @pytest.mark.parametrize("name", ["stock", "alone", "beside"])
    def test_stat_gives_the_loads_own_time_and_jobs(self, guest, name):
        (gpu,) = load(guest, name)["gpus"]
        assert gpu["busy_seconds"] == pytest.approx(LOAD_SECONDS, rel=0.03)
        assert gpu["jobs"] == LOAD_JOBS
        assert gpu["counters"] == ({} if name == "stock" else {"JS0_JOBS": LOAD_JOBS})

    def test_the_service_gets_its_counters_back_and_misses_no_job(self, guest):
        metrics = guest.metrics("after")
        assert metrics.select("mali_exporter_collector_problem", collector="hwcnt") == []
        assert metrics.total("mali_gpu_hardware_jobs_total") >= 20
        assert metrics.total("mali_gpu_jobs_total") >= LOAD_JOBS + 20

    def test_top_reads_the_service(self, guest):
        views = [json.loads(line) for line in (guest.folder / "top.lines").read_text().splitlines()]
        assert views[0]["busy_ratio"] == pytest.approx(0.5, abs=0.1)
        assert [process["app"] for process in views[0]["processes"]] == ["gpu-load"]
        assert '"/sys/' not in (guest.folder / "top.calls").read_text()


def test_doctor_cures_no_gpu_and_no_pmu(board):
    guest = board.run("! mali-exporter doctor --json >report.json", gpu="none", arch="armhf")
    report = load(guest, "report")
    assert report["gpus"] == []
    assert "modprobe panfrost" in problems(report, "gpu")["no_gpu"]["cure"]
    assert "CONFIG_ARM_PMU" in problems(report, "cpu_counters")["no_pmu"]["cure"]
