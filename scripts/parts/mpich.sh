# shellcheck shell=bash
# .deps/mpich/: MPICH. The tests need to know which MPI they run, so it is never the system's.

# shellcheck source=scripts/lib/conda.sh
source "${0%/*}/../lib/conda.sh"

offer mpich
fetch mpich conda_packages mpich=4.2.2
link mpich "$store/mpich"
