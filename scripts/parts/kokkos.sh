# shellcheck shell=bash
# .deps/kokkos/: Kokkos with its back end for OpenMP. Only Debian's suite sid has it, so that suite's
# C and C++ libraries and its dynamic linker come with it.

# shellcheck source=scripts/lib/apt.sh
source "${0%/*}/../lib/apt.sh"

offer kokkos
fetch kokkos apt_packages sid libkokkos-dev '?name(^libkokkos[0-9.]+$)' libc6 libstdc++6 libgcc-s1 libgomp1
link kokkos "$store/kokkos/usr"
