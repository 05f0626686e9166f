# shellcheck shell=bash
# .deps/cupti/: NVIDIA's CUPTI, which can list a chip's metrics without a driver or a GPU.

# shellcheck source=scripts/lib/pip.sh
source "${0%/*}/../lib/pip.sh"

offer cupti
fetch_python_packages cupti nvidia-cuda-cupti==13.0.85
link cupti "$store/cupti/nvidia/cu13/lib"
