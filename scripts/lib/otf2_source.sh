# shellcheck shell=bash
# Fetches OTF2's sources, and compiles them into a static library.

# shellcheck source=scripts/lib/pip.sh
source "${BASH_SOURCE[0]%/*}/pip.sh"

otf2_release=3.2
otf2_license=share/doc/otf2/COPYING
# The tarball of `make dist-source` has the sources here.
bundled_otf2=$root/vendor/otf2

# OTF2's Python package holds the library's sources. The Python of SLES 15 and RHEL 8 can fetch it.
download_otf2() {
    local oldest_python=3.6 archive=$1/otf2-$2.tar.gz
    run_pip download --no-deps --no-binary otf2 --dest "$1" "otf2==$2"
    tar -xf "$archive" -C "$1" --strip-components=1 --no-same-owner
    rm "$archive"
}

# Sets `otf2_source` to a folder with the sources.
find_otf2_source() {
    otf2_source=$bundled_otf2
    if [[ ! -d $otf2_source ]]; then
        fetch otf2-source download_otf2 "$otf2_release"
        otf2_source=$store/otf2-source
    fi
}

# compile_otf2 PREFIX COMPILER: compiles a copy of the sources as their setup.py does.
compile_otf2() (
    local prefix=$1 compiler=$2
    find_otf2_source
    mkdir -p "$prefix/lib" "$prefix/${otf2_license%/*}"
    cp -R "$otf2_source/" "$prefix/source"
    cd "$prefix/source" || exit

    common/utils/src/exception/finalize_error_codes.sh OTF2 share/otf2/otf2.errors \
        include/otf2/OTF2_ErrorCodes.h src/otf2_error_decls.gen.h \
        common/utils/src/exception/ErrorCodes.tmpl.h
    printf '%s\n' src/*.c common/hash/jenkins_hash.c \
        common/utils/src/{cstr/UTILS_CStr,exception/UTILS_Error,io/UTILS_IO_{Tools,GetExe}}.c |
        grep -v -e '_inc\.c$' -e sion |
        xargs -n 4 -P "$(nproc)" "$compiler" -c -O2 -fPIC -DNOCROSS_BUILD -DNDEBUG -Iinclude -Isrc \
            -Ibuild-config/common -Icommon/utils/include -Icommon/hash -Isrc/python/extra
    ar rcs "$prefix/lib/libotf2.a" ./*.o
    mv include "$prefix/include"
    mv COPYING "$prefix/$otf2_license"
    echo "$otf2_release" >"$prefix/version"
    rm -r "$prefix/source"
)
