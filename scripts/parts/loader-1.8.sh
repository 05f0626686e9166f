# shellcheck shell=bash
# .deps/loader/1.8/: the loader of Debian 12.

# shellcheck source=scripts/lib/apt.sh
source "${0%/*}/../lib/apt.sh"

offer loader/1.8
[[ $distribution == debian ]] || fail "only Debian's mirrors have this version"
fetch loader-1.8 apt_packages bookworm 'libze1=1.8.12-1'
link loader/1.8 "$store/loader-1.8/usr/lib/$multiarch"
