# shellcheck shell=bash
# .deps/otf2-source/: OTF2's sources, for the tarball of `make dist-source`.

# shellcheck source=scripts/lib/otf2_source.sh
source "${0%/*}/../lib/otf2_source.sh"

offer otf2-source
find_otf2_source
link otf2-source "$otf2_source"
