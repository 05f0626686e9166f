# shellcheck shell=bash
# .deps/sycl/: Intel's SYCL compiler in bin/icpx, and the SYCL and OpenCL CPU runtimes in lib/.

# shellcheck source=scripts/lib/conda.sh
source "${0%/*}/../lib/conda.sh"

offer sycl
if have icpx; then
    compiler=$(realpath "$(command -v icpx)")
    link sycl "${compiler%/bin/*}"
else
    fetch sycl conda_packages dpcpp_linux-64=2025.3.2 intel-opencl-rt=2025.3.2 gxx_linux-64=13
    # Have it use the C++ library that came with it, since the system may have none.
    cp --remove-destination "$store"/sycl/bin/*-conda-linux-gnu-icpx.cfg "$store/sycl/bin/icpx.cfg"
    link sycl "$store/sycl"
fi
