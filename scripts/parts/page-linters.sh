# shellcheck shell=bash
# .deps/bin/{eslint,tsc}, for the JavaScript of the report's page. Building it needs neither.

# shellcheck source=scripts/lib/node.sh
source "${0%/*}/../lib/node.sh"

# npm_packages FOLDER PACKAGE...
npm_packages() {
    mkdir -p "$1"
    npm install --prefix "$1" --cache "$1/cache" --ignore-scripts --no-audit --no-fund "${@:2}"
    rm -rf "$1/cache"
}

fetch page-linters npm_packages eslint@9.39.1 @eslint/js@9.39.1 typescript@5.9.3
modules=$store/page-linters/node_modules
launcher bin/eslint "NODE_PATH=$modules" "$node" "$modules/eslint/bin/eslint.js"
launcher bin/tsc "$node" "$modules/typescript/bin/tsc"
