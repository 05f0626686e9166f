# shellcheck shell=bash
# .deps/loader/1.21/: a loader of the age that Max clusters have.

# shellcheck source=scripts/lib/conda.sh
source "${0%/*}/../lib/conda.sh"

offer loader/1.21
fetch loader-1.21 conda_packages level-zero=1.21.2
link loader/1.21 "$store/loader-1.21/lib"
