# shellcheck shell=bash
# .deps/pti/: the libraries of Intel's PTI, the peer in the benchmark. They need libxptifw.so, which
# the sycl part has.

# shellcheck source=scripts/lib/pip.sh
source "${0%/*}/../lib/pip.sh"

# Unpacked, since `pip install --target` drops a package's lib/, and would fetch a SYCL runtime.
unpack_wheel() {
    run_pip download --no-deps --only-binary :all: --dest "$1" "$2"
    env "${python[@]}" -m zipfile --extract "$1"/*.whl "$1"
    mv "$1"/*.data/data/lib "$1/lib"
}

offer pti
fetch pti unpack_wheel intel-pti==1.2.0
link pti "$store/pti/lib"
