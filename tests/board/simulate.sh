# shellcheck shell=dash
# The guest's half of `run --simulated-time`. The clock races ahead whenever the guest waits for the
# host, so the command works in memory, and what it leaves is handed over afterwards.
#
# usage: sh simulate.sh TIMEOUT

work=/run/simulated
timeout=$1

hand_over() {
    cat $work/stdout
    cat $work/stderr >&2
    [ ! -d $work/share ] || cp -af /share/. $work/share
}

(
    sleep "$timeout"
    hand_over
    echo "run: timed out after $timeout simulated seconds" >&2
    echo 124 >/run/board/status
    poweroff -f
) &
watchdog=$!

sh $work/command >>$work/stdout 2>>$work/stderr
status=$?
kill $watchdog
hand_over || exit 125
exit $status
