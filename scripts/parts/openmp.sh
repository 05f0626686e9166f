# shellcheck shell=bash
# .deps/openmp/: Intel's Fortran compiler in bin/ifx, and its runtime for OpenMP offload in lib/.

# shellcheck source=scripts/lib/conda.sh
source "${0%/*}/../lib/conda.sh"

# ifx_with_offload FOLDER VERSION: the compiler's conda package lacks that runtime.
ifx_with_offload() {
    local wheels=$1/wheels wheel
    conda_packages "$1" "ifx_impl_linux-64=$2" || return
    run_pip download --dest "$wheels" "intel-openmp==$2" || return
    for wheel in "$wheels"/*.whl; do
        env "${python[@]}" -m zipfile --extract "$wheel" "$wheels" || return
    done
    cp --remove-destination "$wheels"/*.data/data/lib/*.so* "$wheels"/*.data/data/opt/compiler/lib/* "$1/lib" &&
        rm -r "$wheels"
}

offer openmp
fetch openmp ifx_with_offload 2026.2.0
link openmp "$store/openmp"
