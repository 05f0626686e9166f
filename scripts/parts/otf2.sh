# shellcheck shell=bash
# .deps/otf2/: a static OTF2, unless configure or the system has one.

# shellcheck source=scripts/lib/otf2_source.sh
source "${0%/*}/../lib/otf2_source.sh"
# shellcheck source=scripts/lib/find_otf2.sh
source "${0%/*}/../lib/find_otf2.sh"

# Fails without apt, and on a release whose OTF2 is absent or too old.
from_distribution() {
    local usr=$1/package/usr
    use_suite "$own_suite"
    unpack "$1/package" libopen-trace-format2-dev || return
    otf2_accept apt "$(otf2_version_of_headers "$usr/include")" '' &&
        mkdir -p "$1/lib" "$1/${otf2_license%/*}" &&
        mv "$usr/include" "$1/include" &&
        mv "$usr/share/doc/libopen-trace-format2-dev/copyright" "$1/$otf2_license" &&
        mv "$usr/lib/$multiarch/libopen-trace-format2.a" "$1/lib/libotf2.a" &&
        echo "$otf2_version" >"$1/version" &&
        rm -r "$1/package"
}

static_otf2() {
    if [[ -d $bundled_otf2 ]] || ! (from_distribution "$1"); then
        rm -rf "$1"
        compile_otf2 "$1" cc
    fi
}

# A config.mk that names the fetched copy must not stop it from being fetched again.
if [[ -f $root/config.mk ]]; then
    grep -qF "$deps/otf2/" "$root/config.mk" || exit 0
elif otf2_on_system; then
    exit 0
fi
offer otf2
fetch otf2 static_otf2 "$otf2_release"
link otf2 "$store/otf2"
