# shellcheck shell=bash
# .deps/include/level_zero/: the headers for the C test programs.

# shellcheck source=scripts/lib/apt.sh
source "${0%/*}/../lib/apt.sh"

offer include/level_zero
if header=$(cc -M -include level_zero/ze_api.h -x c /dev/null | grep -o '[^ ]*/ze_api\.h'); then
    link include/level_zero "${header%/*}"
else
    have apt-get || fail "Level Zero's headers are missing: install level-zero-devel, or load its module."
    # Headers suit any release, so take them from the oldest one that has them.
    declare -A oldest_suite=([debian]=bookworm [ubuntu]=noble)
    fetch headers apt_packages "${oldest_suite[$distribution]}" libze-dev
    link include/level_zero "$store/headers/usr/include/level_zero"
fi
