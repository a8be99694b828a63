"""Applications and fdinfo on the real drivers, with every module parameter at its default."""

import pytest

BUSY = "mali_gpu_busy_seconds_total"
APP_BUSY = "mali_gpu_app_busy_seconds_total"
APP_MEMORY = "mali_gpu_app_memory_bytes"
PROBLEM = "mali_exporter_collector_problem"
FDINFO_ALONE = "--no-collector.jobs --no-collector.hwcnt"

PRELUDE = r"""
    load=$(command -v gpu-load)
    # named NAME ARGUMENT...: starts gpu-load under that name, and leaves its pid in $!.
    named() {
        ln -sf "$load" "/tmp/$1"
        local name=$1
        shift
        "/tmp/$name" "$@" >"/tmp/$name.out" &
    }
    finished() { [ -s "/tmp/$1.out" ]; }
    switch_is() { [ "$(cat "$gpu/profiling")" = "$1" ]; }
"""


@pytest.fixture(scope="module")
def panfrost(board):
    return board.run(
        PRELUDE
        + rf"""
        switch_is 0
        start_exporter {FDINFO_ALONE}
        switch_is 1
        named light -d 20 -p 250 -t 6 -m 1024 -w 60; light=$!
        named heavy -d 40 -p 250 -t 6 -m 2048 -w 60 -e vertex; heavy=$!
        named "$(printf 'a"\\\n) 1 (1234\342\202\254')" -t 0 -w 60; hostile=$!
        wait_for_metric '^mali_gpu_clients.* 3$' 5
        wait_until 30 finished light
        wait_until 30 finished heavy
        sleep 2.2
        scrape both
        kill $light $heavy $hostile
        wait_for_metric '^mali_gpu_clients.* 0$'
        scrape gone

        named steady -d 10 -t 60; steady=$!
        wait_for_metric 'busy.*app="steady"' 5
        echo 0 >"$gpu/profiling"
        wait_until 10 switch_is 1
        scrape flipped
        sleep 3
        scrape recovered
        kill $steady

        kill -9 $exporter_pid; wait $exporter_pid || :
        switch_is 1
        start_exporter --no-collector.apps --no-collector.jobs
        switch_is 0
        stop_exporter

        umount /sys/kernel/debug
        start_exporter {FDINFO_ALONE}
        named watched -d 50 -p 250 -t 3 -w 60; watched=$!
        wait_for_metric 'busy.*app="watched"' 5
        wait_until 30 finished watched
        sleep 2.2
        scrape watched
        kill $watched
        stop_exporter
        switch_is 0

        echo 1 >"$gpu/profiling"
        start_exporter
        stop_exporter
        switch_is 1
        """,
        gpu="t860",
        driver_args="",
    )


def test_two_programs_are_told_apart_and_named(panfrost):
    metrics = panfrost.metrics("both")
    assert metrics.value(APP_BUSY, app="light", engine="fragment") / 6 == pytest.approx(0.2, abs=0.03)
    assert metrics.value(APP_BUSY, app="heavy", engine="vertex_compute") / 6 == pytest.approx(
        0.4, abs=0.03
    )
    assert metrics.value(APP_BUSY, app="light", engine="vertex_compute") == 0
    assert metrics.value(APP_MEMORY, app="heavy") - metrics.value(APP_MEMORY, app="light") == 1 << 20
    assert metrics.value("mali_gpu_memory_bytes") == metrics.total(APP_MEMORY)
    assert "mali_gpu_app_cpu_seconds_total" in metrics
    assert "pid=" not in metrics.text
    assert not metrics.select(PROBLEM, collector="apps")


def test_a_hostile_name_stays_one_label(panfrost):
    assert 'a"\\\n) 1 (1234\ufffd\ufffd' in panfrost.metrics("both").by(APP_MEMORY, "app")


def test_totals_survive_their_clients(panfrost):
    both, gone = panfrost.metrics("both"), panfrost.metrics("gone")
    assert gone.total(APP_BUSY) == both.total(APP_BUSY)
    assert APP_MEMORY not in gone
    assert gone.value("mali_gpu_memory_bytes") == 0


def test_fdinfo_alone_reads_a_known_load_without_debugfs(panfrost):
    metrics = panfrost.metrics("watched")
    assert metrics.get("mali_gpu_busy_source_info", source="fdinfo") == 1
    assert metrics.value(BUSY) / 3 == pytest.approx(0.5, abs=0.03)


def test_time_returns_after_the_switch_was_flipped(panfrost):
    before = panfrost.metrics("flipped").get(APP_BUSY, app="steady", engine="fragment") or 0
    after = panfrost.metrics("recovered").value(APP_BUSY, app="steady", engine="fragment")
    assert after > before


def idle_script(seconds):
    return PRELUDE + f"""
        start_exporter
        named idler -t 0.2 -w 600
        wait_for_metric 'app="idler"'
        is_asleep() {{ [ "$(cat "$gpu/power/runtime_status")" = suspended ]; }}
        sleep 2
        wait_until 10 is_asleep
        powered=$(cat "$gpu/power/runtime_active_time")
        for _ in $(seq {seconds}); do scrape idle; sleep 1; done
        is_asleep
        [ "$(cat "$gpu/power/runtime_active_time")" = "$powered" ] || fail "the GPU was woken"
        stop_exporter
    """


@pytest.mark.parametrize(("gpu", "kernel"), [("t860", "6.12"), ("t860", "6.1"), ("mali400", "6.12")])
def test_an_idle_gpu_stays_suspended(board, gpu, kernel):
    metrics = board.run(idle_script(60), gpu=gpu, kernel=kernel, driver_args="").metrics("idle")
    assert metrics.value("mali_gpu_clients") == 1
    assert metrics.get("mali_gpu_app_cpu_seconds_total", app="idler") is not None
