# shellcheck shell=bash
# .deps/intel-driver/: Intel's GPU driver from Debian unstable, with the loader and the C library
# that it was built for. Unstable keeps only its newest versions, so there is none to pin.
# .deps/kernel-headers/: Linux's headers from there, for those of xe, which the emulated card replaces.

# shellcheck source=scripts/lib/apt.sh
source "${0%/*}/../lib/apt.sh"

offer intel-driver
[[ $distribution == debian ]] || fail "only Debian's mirrors have this driver"
fetch intel-driver apt_packages sid \
    libze-intel-gpu1 libigc2 libigdfcl2 libze1 libigdgmm12 libc6 libgcc-s1 libstdc++6 zlib1g
fetch card-headers apt_packages sid linux-libc-dev
link kernel-headers "$store/card-headers/usr/include"
link intel-driver "$store/intel-driver/usr/lib/$multiarch"
