# The programs for the sources that other runtimes call: Kokkos and OpenMP offload.

source_programs := tests/programs/sources
kokkos_libraries := $(realpath $(wildcard .deps/kokkos/lib/*-linux-gnu))

programs: $(addprefix target/programs/,steady launch.so kokkos-tool.so openmp-tool.so)
programs: $(if $(and $(kokkos_libraries),$(wildcard .deps/bin/g++)),target/programs/kokkos)
programs: $(if $(wildcard .deps/openmp),target/programs/offload)

target/programs/steady: $(source_programs)/steady.c tests/programs/c/common.h | target/programs
	$(compile_c) $(link_loader)

target/programs/launch.so: $(source_programs)/launch.c tests/programs/c/common.h | target/programs
	$(compile_c) -shared -fPIC $(link_loader)

target/programs/%-tool.so: $(source_programs)/%-tool.c | target/programs
	$(compile_c) -shared -fPIC

# It runs on the C library that Kokkos was built for.
target/programs/kokkos: $(source_programs)/kokkos.cpp | target/programs
	.deps/bin/g++ -std=c++20 -fopenmp -Wall -Wextra -isystem .deps/kokkos/include/kokkos -o $@ $< \
	    $(kokkos_libraries)/libkokkoscore.so -Wl,--allow-shlib-undefined,--disable-new-dtags \
	    -Wl,-rpath,$(kokkos_libraries),--dynamic-linker,$(kokkos_libraries)/ld-linux-x86-64.so.2

target/programs/offload: $(source_programs)/offload.f90 | target/programs
	PATH="$(CURDIR)/.deps/openmp/bin:$$PATH" ifx -g -O2 -fiopenmp -fopenmp-targets=spir64 -module $(@D) -o $@ $<
