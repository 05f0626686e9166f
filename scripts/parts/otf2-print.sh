# shellcheck shell=bash
# .deps/bin/otf2-print: OTF2's own reader, 3.0 or later.

# shellcheck source=scripts/lib/apt.sh
source "${0%/*}/../lib/apt.sh"

reads_otf2_3() {
    [[ $(env "$@" --version) =~ version\ [3-9]\. ]]
}

offer bin/otf2-print
if reads_otf2_3 otf2-print; then
    reader=("$(command -v otf2-print)")
else
    fetch otf2-tools apt_programs otf2-tools
    reader=("$(apt_library_path "$store/otf2-tools")" "$store/otf2-tools/usr/bin/otf2-print")
    reads_otf2_3 "${reader[@]}" || fail "this release's otf2-print is older than 3.0"
fi
launcher bin/otf2-print "${reader[@]}"
