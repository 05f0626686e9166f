# shellcheck shell=sh
# Ways to find OTF2 3.0 or later, in the order of otf2-writer/otf2-sys/build/find.rs.
# One that succeeds has set otf2_origin, otf2_version and otf2_libs. One that meets an
# older OTF2 sets otf2_too_old.

# otf2_accept ORIGIN VERSION LINKER_FLAGS
# shellcheck disable=SC2034 # These are the results.
otf2_accept() {
    otf2_origin=$1 otf2_version=${2##* } otf2_libs=$3
    case $otf2_version in
    '') return 1 ;;
    [012].*) otf2_too_old="$otf2_version ($otf2_origin)" && return 1 ;;
    esac
}

otf2_by_config_tool() {
    command -v "$1" >/dev/null &&
        otf2_accept "$(command -v "$1")" "$("$1" --version)" "$("$1" --ldflags) $("$1" --libs)"
}

otf2_by_pkg_config() {
    pkg-config --exists otf2 2>/dev/null &&
        otf2_accept pkg-config "$(pkg-config --modversion otf2)" "$(pkg-config --libs --static otf2)"
}

otf2_on_system() {
    otf2_by_config_tool otf2-config || otf2_by_pkg_config
}

otf2_version_of_headers() {
    sed -n 's/^#define OTF2_VERSION  *"\(.*\)".*/\1/p' "$1/otf2/OTF2_GeneralDefinitions.h"
}

# An installation prefix, with or without otf2-config.
otf2_in_prefix() {
    otf2_by_config_tool "$1/bin/otf2-config" && return
    for otf2_file in "$1"/lib64/libotf2.* "$1"/lib/libotf2.* "$1"/lib/*/libotf2.*; do
        if [ -f "$otf2_file" ] && [ -d "$1/include/otf2" ]; then
            otf2_accept "$1" "$(otf2_version_of_headers "$1/include")" "-L${otf2_file%/*} -lotf2 -lm"
            return
        fi
    done
    return 1
}
