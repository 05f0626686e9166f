# shellcheck shell=bash
# Sets `node` to a Node.js 20 or later, and puts its npm on the PATH.

# shellcheck source=scripts/lib/conda.sh
source "${BASH_SOURCE[0]%/*}/conda.sh"

if have npm && node -e 'process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)'; then
    node=$(command -v node)
else
    fetch nodejs conda_packages nodejs=22
    node=$store/nodejs/bin/node
    PATH=${node%/*}:$PATH
fi
