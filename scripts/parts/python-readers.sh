# shellcheck shell=bash
# .deps/bin/python: a Python that can import the independent readers of OTF2 and Cube files,
# and the bindings of MPI, ITT and NVTX.

# shellcheck source=scripts/lib/pip.sh
source "${0%/*}/../lib/pip.sh"

offer bin/python
fetch_python_packages python-readers otf2==3.2 pycubexr==2.1.1 mpi4py==4.1.2 ittapi==1.2.2 nvtx==0.2.17
launcher bin/python "${python[@]}"
