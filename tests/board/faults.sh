# shellcheck shell=dash disable=SC2154
# The faults of test_faults.py. Each meets a service of its own, under a known load.

device=${gpu##*/}
driver=$(readlink -f "$gpu/driver")
module=${driver##*/}
gate=/sys/module/panfrost/parameters/unstable_ioctls
runtime=/run/mali-exporter
as_nobody="setpriv --reuid=65534 --regid=65534 --clear-groups"

start_load() {
    ${load_prefix-} gpu-load -d 70 -p 125 -t 600 >/dev/null &
    load_pid=$!
}

stop_load() {
    kill "$load_pid"
    wait "$load_pid" 2>/dev/null || true
}

http_pid() { pidof mali-http; }
switch_is() { [ ! -e "$gpu/profiling" ] || [ "$(cat "$gpu/profiling")" = "$1" ]; }
is_asleep() { [ "$(cat "$gpu/power/runtime_status")" = suspended ]; }

# A scrape is a line with its start, the body if there is one, and a line with its end.
keep_scraping() {
    until [ -e /tmp/enough ]; do
        read_clock
        echo "@began $now"
        fetch /metrics 2>/dev/null || true
        read_clock
        echo "@ended $now"
        sleep 1
    done
    rm /tmp/enough
}

# episode FAULT [FLAG]...: runs before_FAULT if there is one, and FAULT once all is steady.
episode() {
    local name=$1 scraper
    shift
    : >exporter.log
    start_load
    ! type "before_$name" >/dev/null 2>&1 || "before_$name"
    start_exporter --sampling.window=2s --sampling.peak-window=3s "$@"
    sleep 4
    keep_scraping >/tmp/scrapes &
    scraper=$!
    sleep 1
    "$name"
    sleep "${recovery:-7}"
    recovery=
    touch /tmp/enough
    wait $scraper
    switch_is 1 || fail "$name: the profiling switch is not set"
    stop_exporter
    switch_is 0 || fail "$name: the profiling switch was not put back"
    stop_load
    cp /tmp/scrapes "$name.scrapes"
    cp exporter.log "$name.log"
    dmesg -c >"$name.dmesg"
}

gpu_reset() {
    gpu-load -d 100 -p 1000 -t 1 >/dev/null 2>&1 || true
}

before_late_driver() {
    stop_load
    wait_until 5 is_asleep
    rmmod "$module"
}

load_driver() {
    if [ "$module" = panfrost ]; then modprobe panfrost unstable_ioctls=1; else modprobe "$module"; fi
    start_load
    recovery=10
}

late_driver() {
    load_driver
}

# The drivers themselves do not survive an unbind under a client or its last job.
rebind() {
    stop_load
    sleep 0.1
    echo "$device" >"$driver/unbind"
    sleep 3
    echo "$device" >"$driver/bind"
    start_load
    recovery=10
}

unload() {
    stop_load
    wait_until 5 is_asleep
    sleep 1
    rmmod "$module"
    sleep 3
    load_driver
}

# Another program can get at the counters only while the service does not hold them.
counters_taken() {
    stop_load
    wait_until 5 is_asleep
    perfcnt watch 4 1 >/dev/null &
    local other=$!
    start_load
    wait $other
    recovery=10
}

switches_flipped() {
    echo 0 >$gate
    echo 0 >"$gpu/profiling"
    sleep 2
    echo 1 >$gate
    recovery=9
}

cpu_offline() {
    echo 0 >/sys/devices/system/cpu/cpu1/online
    sleep 2
    echo 1 >/sys/devices/system/cpu/cpu1/online
}

long_idle() {
    stop_load
    kill -STOP "$scraper"
    sleep 120
    is_asleep || fail "the GPU is kept awake"
    start_load
    kill -CONT "$scraper"
}

clock_jumps() {
    local start
    start=$(date +%s)
    date -s @$((start + 400 * 86400)) >/dev/null
    sleep 3
    date -s @86400 >/dev/null
    sleep 3
    date -s @$((start + 6)) >/dev/null
}

# The GPU idles for most of the minute. A mean over all of it is no figure for the window.
stop_for_a_minute() {
    fetch_briefly /-/healthy
    kill -STOP "$@"
    sleep 8
    ! fetch_briefly /-/healthy || fail "healthy while stopped"
    stop_load
    kill -STOP "$scraper"
    sleep 45
    start_load
    kill -CONT "$scraper"
    sleep 5
    kill -CONT "$@" 2>/dev/null || true
}

fetch_briefly() { timeout 3 wget -q -O /dev/null "$exporter_url$1" 2>/dev/null; }
both_stopped() { stop_for_a_minute "$exporter_pid" "$(http_pid)"; }
sampler_stopped() { stop_for_a_minute "$exporter_pid"; }

http_stopped() {
    kill -STOP "$(http_pid)"
}

runtime_deleted() {
    rm -r $runtime
    sleep 11
    ls $runtime/metrics $runtime/loans $runtime/switch-* >/dev/null
    ! mali-exporter --web.listen-address=:9101 2>second.txt || fail "a second service ran"
}

fill_runtime() { ! cat /dev/zero >$runtime/filler 2>/dev/null || fail "there is room"; }

before_runtime_full() {
    mount -t tmpfs -o size=4m,mode=700 tmpfs $runtime
    fill_runtime
}

runtime_full() {
    switch_is 0 || fail "a switch was set with no record of it"
    rm $runtime/filler
    sleep 11
    fill_runtime
    kill -KILL "$(http_pid)"
    kill -HUP "$exporter_pid"
}

local_user() {
    chmod 666 /dev/dri/renderD*
    chmod 755 $runtime
    cd /
    # shellcheck disable=SC2016
    $as_nobody sh -c '
        for file in $1/*; do ! (: <"$file") 2>/dev/null || exit 1; done
        curl -s -m 1 --unix-socket $1/loans http://localhost/; [ $? = 7 ] || exit 2
        for i in $(seq 60); do
            (echo "name$i" >/proc/self/comm; exec 9<>/dev/dri/renderD128; sleep 0.05)
        done' sh $runtime || fail "the local user's script ended with $?"
    cd /share || return
}

leases() {
    chmod 666 /dev/dri/renderD*
    cp hold-leases /usr/local/bin
    stop_load
    sleep 0.2
    load_prefix="$as_nobody hold-leases"
    start_load
    load_prefix=
    sleep 4
    grep -q "LEASE.* $load_pid " /proc/locks
    has_metric '^mali_gpu_app_busy_seconds_total.*app="unknown"'
    ! has_metric '^mali_gpu_(clients|memory_bytes).* 0$' || fail "the client is left out"
    stop_load
    sleep 0.2
    start_load
}
