# shellcheck shell=bash disable=SC2034
# What the scripts that build for a Debian architecture have in common.

packaging=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
# shellcheck source=../scripts/apt.sh
. "$packaging/../scripts/apt.sh"

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# select_target ARCH: sets $arch, $triplet, $compiler and $cache.
select_target() {
    arch=$1
    case $arch in
    amd64) triplet=x86_64-linux-gnu ;;
    arm64) triplet=aarch64-linux-gnu ;;
    armhf) triplet=arm-linux-gnueabihf ;;
    *) die "unknown architecture '$arch' (amd64, arm64, armhf)" ;;
    esac
    compiler=$(command -v "$triplet-gcc") ||
        die "there is no $triplet-gcc: apt install gcc-${triplet//_/-}"
    cache=${XDG_CACHE_HOME:-$HOME/.cache}/mali-exporter/$arch
    mkdir -p "$cache"
}

target_apt() {
    private_apt "$cache/apt" "$arch" apt-get "$@"
}

update_target_apt() {
    require_apt_indexes
    mkdir -p "$cache/apt"
    debian_mirrors | sed 's/.*/deb & main\ndeb-src & main/' >"$cache/apt/sources.list"
    [ -s "$cache/apt/sources.list" ] || die "this needs a Debian mirror among apt's sources"
    target_apt update
}

# once STAMP FUNCTION [INPUT]...: runs the function unless it has succeeded with this text and input.
once() {
    local stamp=$1 digest
    digest=$({ declare -f "$2" && echo "${*:3}"; } | sha256sum)
    (
        flock 9
        [ "$(cat "$stamp" 2>/dev/null)" != "$digest" ] || exit 0
        echo "${0##*/}: $2 for $arch; the log is $stamp.log" >&2
        rm -f "$stamp"
        trap '[ -e "$stamp" ] || tail -n 20 "$stamp.log" >&2' EXIT
        ("$2") >"$stamp.log" 2>&1
        echo "$digest" >"$stamp"
    ) 9>"$cache/lock"
}
