# shellcheck shell=bash
# .deps/openmpi/: Open MPI. The tests need to know which MPI they run, so it is never the system's.

# shellcheck source=scripts/lib/conda.sh
source "${0%/*}/../lib/conda.sh"

offer openmpi
fetch openmpi conda_packages openmpi=5.0.5
link openmpi "$store/openmpi"
