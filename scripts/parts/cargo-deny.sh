# shellcheck shell=bash
# .deps/bin/cargo-deny, which checks the crates that we depend on against deny.toml.

# shellcheck source=scripts/lib/conda.sh
source "${0%/*}/../lib/conda.sh"

fetch cargo-deny conda_packages cargo-deny=0.19.0
launcher bin/cargo-deny "$store/cargo-deny/bin/cargo-deny"
