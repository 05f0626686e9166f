# shellcheck shell=bash
# .deps/loader/1.33/: a current loader.

# shellcheck source=scripts/lib/conda.sh
source "${0%/*}/../lib/conda.sh"

offer loader/1.33
fetch loader-1.33 conda_packages level-zero=1.33.1
link loader/1.33 "$store/loader-1.33/lib"
