# shellcheck shell=bash
# .deps/openmp/: Intel's Fortran compiler in bin/ifx, and its runtime for OpenMP offload in lib/.

# shellcheck source=scripts/lib/conda.sh
source "${0%/*}/../lib/conda.sh"

# ifx_with_offload FOLDER VERSION: the compiler's conda package lacks that runtime.
ifx_with_offload() {
    local downloads=$1/wheels wheel
    conda_packages "$1" "ifx_impl_linux-64=$2" || return
    run_pip download --dest "$downloads" "intel-openmp==$2" || return
    for wheel in "$downloads"/*.whl; do
        env "${python[@]}" -m zipfile --extract "$wheel" "$downloads" || return
    done
    cp --remove-destination "$downloads"/*.data/data/lib/*.so* "$downloads"/*.data/data/opt/compiler/lib/* "$1/lib" &&
        rm -r "$downloads"
}

offer openmp
fetch openmp ifx_with_offload 2026.2.0
link openmp "$store/openmp"
