# shellcheck shell=bash
# .deps/old-python/: the Python of SLES 15 and RHEL 8, with which the tests set up a build.

# shellcheck source=scripts/lib/conda.sh
source "${0%/*}/../lib/conda.sh"

offer old-python
fetch old-python conda_packages python=3.6.15
link old-python "$store/old-python"
