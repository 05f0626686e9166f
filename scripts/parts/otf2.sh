# shellcheck shell=bash
# .deps/otf2/: a static OTF2, unless configure or the system has one.

# shellcheck source=scripts/lib/pip.sh
source "${0%/*}/../lib/pip.sh"
# shellcheck source=scripts/lib/find_otf2.sh
source "${0%/*}/../lib/find_otf2.sh"

license=share/doc/otf2/COPYING

# Fails on a release whose OTF2 is absent or too old.
from_distribution() {
    use_suite "$own_suite"
    unpack "$1/package" libopen-trace-format2-dev || return
    otf2_accept apt "$(otf2_version_of_headers "$1/package/usr/include")" '' &&
        mv "$1/package/usr/include" "$1/include" &&
        mv "$1/package/usr/share/doc/libopen-trace-format2-dev/copyright" "$1/$license" &&
        mv "$1/package/usr/lib/$multiarch/libopen-trace-format2.a" "$1/lib/libotf2.a"
}

# OTF2's Python package holds the library's sources. This compiles them as its setup.py does.
from_source() {
    local prefix=$1 version=$2
    run_pip download --no-deps --no-binary otf2 --dest "$prefix/package" "otf2==$version"
    tar -xf "$prefix/package/otf2-$version.tar.gz" -C "$prefix/package"
    cd "$prefix/package/otf2-$version" || exit

    common/utils/src/exception/finalize_error_codes.sh OTF2 share/otf2/otf2.errors \
        include/otf2/OTF2_ErrorCodes.h src/otf2_error_decls.gen.h \
        common/utils/src/exception/ErrorCodes.tmpl.h
    printf '%s\n' src/*.c common/hash/jenkins_hash.c \
        common/utils/src/{cstr/UTILS_CStr,exception/UTILS_Error,io/UTILS_IO_{Tools,GetExe}}.c |
        grep -v -e '_inc\.c$' -e sion |
        xargs -n 4 -P "$(nproc)" cc -c -O2 -fPIC -DNOCROSS_BUILD -DNDEBUG -Iinclude -Isrc \
            -Ibuild-config/common -Icommon/utils/include -Icommon/hash -Isrc/python/extra
    ar rcs "$prefix/lib/libotf2.a" ./*.o
    mv include "$prefix/include"
    mv COPYING "$prefix/$license"
    cd "$root" || exit
}

static_otf2() {
    mkdir -p "$1/lib" "$1/${license%/*}"
    (from_distribution "$1") || from_source "$@"
    otf2_version_of_headers "$1/include" >"$1/version"
    rm -r "$1/package"
}

# A config.mk that names the fetched copy must not stop it from being fetched again.
if [[ -f $root/config.mk ]]; then
    grep -qF "$deps/otf2/" "$root/config.mk" || exit 0
elif otf2_on_system; then
    exit 0
fi
offer otf2
fetch otf2 static_otf2 3.2
link otf2 "$store/otf2"
