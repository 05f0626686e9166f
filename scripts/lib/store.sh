# shellcheck shell=bash
# The layout of .deps/. Downloads lie in store/, and all else is a link or a launcher into it, or
# into the system, that appears only once its target is whole.
set -euo pipefail
shopt -s inherit_errexit

root=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/../.." && pwd)
deps=${ZESCORE_DEPS:-$root/.deps}
store=$deps/store
# shellcheck disable=SC2034 # For the parts.
multiarch=$(uname -m)-linux-gnu

fail() {
    echo "$*" >&2
    exit 1
}

have() {
    command -v "$1" >/dev/null
}

# fetch NAME COMMAND ARGUMENT...
# Fills store/NAME by `COMMAND store/NAME ARGUMENT...`, unless that very call has finished before.
# So a changed pin, a moved checkout or an interruption each lead to a clean new start.
fetch() {
    local folder=$store/$1 command=$2
    shift 2
    local call="$command $folder $*"
    [[ -d $folder && -f $folder.done && $(<"$folder.done") == "$call" ]] && return

    echo "setup: fetching ${folder##*/}" >&3
    rm -rf "$folder.done" "$folder"
    mkdir -p "$store"
    "$command" "$folder" "$@"
    echo "$call" >"$folder.done"
}

# offer PATH: says that this part provides .deps/PATH, which is absent if the part fails.
offer() {
    offered=$deps/$1
    mkdir -p "${offered%/*}"
    trap '[[ $? == 0 ]] || rm -f "$offered"' EXIT
    trap 'exit 1' HUP INT TERM
}

# link PATH TARGET: makes .deps/PATH a symbolic link.
link() {
    [[ -e $2 ]] || fail "$2 does not exist"
    ln -sfnT "$2" "$deps/$1"
}

# launcher PATH [VARIABLE=VALUE]... PROGRAM [ARGUMENT]...: makes .deps/PATH a script that runs it.
launcher() {
    local file=$deps/$1
    shift
    local text="#!/bin/sh"$'\n'"exec env ${*@Q} \"\$@\""
    [[ -f $file && $(<"$file") == "$text" ]] && return
    mkdir -p "${file%/*}"
    echo "$text" >"$file.new"
    chmod +x "$file.new"
    mv "$file.new" "$file"
}
