# shellcheck shell=bash
# What the scripts that fetch Debian packages have in common.

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Prints "URI SUITE" for each Debian archive that this machine's apt has an index of.
debian_mirrors() {
    # shellcheck disable=SC2016
    apt-get indextargets --format '$(REPO_URI) $(RELEASE)' 'Origin: Debian' \
        'Identifier: Packages' 'Component: main' | sort -u
}

# Container images come without apt's indexes.
require_apt_indexes() {
    [ -n "$(apt-get indextargets 'Identifier: Packages')" ] || as_root apt-get -qq update
}

# private_apt DIR ARCH TOOL ARGUMENT...: an apt with the sources of DIR/sources.list and no
# installed packages. The machine's apt state is not touched.
private_apt() {
    local dir=$1 arch=$2 tool=$3
    shift 3
    mkdir -p "$dir"/{lists,archives}/partial
    "$tool" -qq -o Dir::State::Lists="$dir/lists" -o Dir::State::Status=/dev/null \
        -o Dir::State::Extended_States="$dir/extended_states" -o Dir::Cache="$dir" \
        -o Dir::Cache::pkgcache=pkgcache.bin -o Acquire::Retries=3 -o Acquire::Languages=none \
        -o Dir::Etc::SourceList="$dir/sources.list" -o Dir::Etc::SourceParts=- \
        -o APT::Architecture="$arch" -o APT::Architectures="$arch" \
        -o APT::Sandbox::User="$(id -un)" -o Debug::NoLocking=true "$@"
}
