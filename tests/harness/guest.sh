# shellcheck shell=dash disable=SC2034
# Read by the board's shell before a test's script.
set -e

[ ! -f mali-exporter ] || cp mali-exporter /usr/local/bin

exporter_url=http://127.0.0.1:9100
gpu=$(readlink -f /sys/class/drm/renderD128/device) || gpu=
devfreq=/sys/class/devfreq/${gpu##*/}

fail() {
    echo "FAIL: $*" >&2
    exit 1
}

# Sets $now to the seconds since boot, and $now_whole to their whole part.
read_clock() {
    read -r now _ </proc/uptime
    now_whole=${now%.*}
}

# wait_until SECONDS COMMAND...
wait_until() {
    read_clock
    local deadline=$((now_whole + $1))
    shift
    until "$@"; do
        read_clock
        [ "$now_whole" -le "$deadline" ] || fail "gave up waiting for: $*"
        sleep 0.1
    done
}

# Waits for the test's guest.signal(NAME).
wait_for_host() {
    wait_until 3600 test -e "/share/$1"
}

# fetch PATH. BusyBox's wget starts several times faster than curl under emulation.
fetch() {
    wget -q -O - "$exporter_url$1"
}

exporter_is_healthy() {
    [ -z "${exporter_pid-}" ] || kill -0 "$exporter_pid" || fail "the exporter has ended"
    fetch /-/healthy >/dev/null 2>&1
}

# start_exporter FLAG...: sets $exporter_pid. $exporter_prefix is a command to run it under.
start_exporter() {
    ${exporter_prefix-} mali-exporter "$@" >>/share/exporter.log 2>&1 &
    exporter_pid=$!
    wait_until 60 exporter_is_healthy
}

stop_exporter() {
    kill "$exporter_pid"
    wait "$exporter_pid" || fail "the exporter ended with $?"
    exporter_pid=
}

# scrape NAME: for the test's guest.metrics(NAME).
scrape() {
    read_clock
    fetch /metrics >"/share/$1.prom" || fail "scrape $1"
    echo "$now" >"/share/$1.time"
}

# has_metric EXTENDED_REGEX
has_metric() {
    fetch /metrics | grep -v '^#' | grep -E "$1" >/dev/null
}

# wait_for_metric EXTENDED_REGEX [SECONDS]
wait_for_metric() {
    wait_until "${2:-60}" has_metric "$1"
}

# pin_clock HERTZ
pin_clock() {
    echo 0 >"$devfreq/min_freq"
    echo "$1" >"$devfreq/max_freq"
    echo "$1" >"$devfreq/min_freq"
}
