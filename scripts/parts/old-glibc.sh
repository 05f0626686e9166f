# shellcheck shell=bash
# .deps/old-glibc/: the C library 2.28 in lib/, the compiler cc that links for it, and otf2/ from
# that compiler. The system's GCC will not do, since its unwinder may need the system's C library.

# shellcheck source=scripts/lib/conda.sh
source "${0%/*}/../lib/conda.sh"
# shellcheck source=scripts/lib/otf2_source.sh
source "${0%/*}/../lib/otf2_source.sh"

# toolchain FOLDER OTF2_RELEASE SPECIFICATION...: the release is there to tell calls apart.
toolchain() {
    local folder=$1 triple=x86_64-conda-linux-gnu
    conda_packages "$folder/conda" "${@:3}"
    ln -s "conda/$triple/sysroot/lib64" "$folder/lib"
    ln -s "conda/bin/$triple-gcc" "$folder/cc"

    # This compiler would put its own folder into the search path of all that it links.
    local gcc
    gcc=$(dirname "$("$folder/cc" -print-libgcc-file-name)")
    sed -i 's/%{!static:-rpath [^}]*}//' "$gcc/specs"
    # Rust always asks for libgcc_s. The linker looks here first, and takes the static unwinder.
    rm -f "$gcc/libgcc_s.so"
    echo 'INPUT(-lgcc_eh)' >"$gcc/libgcc_s.so"

    compile_otf2 "$folder/otf2" "$folder/cc"
}

offer old-glibc
fetch old-glibc toolchain "$otf2_release" gcc_impl_linux-64=14.4.0 sysroot_linux-64=2.28
link old-glibc "$store/old-glibc"
