# The benchmark. See doc/user/performance.md.

PYTHON ?= python3

bench_built := $(addprefix target/bench/,stopwatch floor.so timing-floor.so pti.so otf2-loop \
    calls messages launches card-launches kernels functions-plain functions-instrumented functions-timer)
bench_headers := $(wildcard bench/programs/*.h) tests/programs/c/common.h
bench_loader := .deps/loader/1.33/libze_loader.so.1 -Wl,--allow-shlib-undefined
compile_bench = $(compile_c) -D_GNU_SOURCE -Itests/programs/c -Ibench/programs
# The library that the product is built with.
otf2_libs = $(or $(OTF2_LIBS),$(shell . scripts/lib/find_otf2.sh; \
    otf2_on_system || otf2_in_prefix .deps/otf2; echo "$$otf2_libs"))

.PHONY: bench bench-programs

bench: all
	@scripts/setup headers loader-1.33 sycl pti openmpi compilers intel-driver
	@$(MAKE) --no-print-directory bench-programs
	$(PYTHON) -m bench --product $(release) $(BENCH)

bench-programs: $(bench_built) target/programs/libcard.so

$(bench_built): $(bench_headers) | target/bench

target/bench/%: bench/programs/%.c
	$(compile_bench) $(bench_loader)

target/bench/functions-instrumented: variant := -finstrument-functions
target/bench/functions-timer: variant := -DREAD_TIMER
target/bench/functions-%: bench/programs/functions.c
	$(compile_bench) $(variant) $(bench_loader)

target/bench/messages: bench/programs/messages.c
	$(compile_bench) -isystem .deps/openmpi/include -L.deps/openmpi/lib -lmpi \
	    -Wl,-rpath,$(realpath .deps/openmpi/lib),--allow-shlib-undefined

target/bench/kernels: bench/programs/kernels.cpp
	$(icpx) -fsycl -Wall -Wextra $(SYCLFLAGS) -isystem .deps/include -o $@ $< $(bench_loader)

target/bench/otf2-loop: bench/tools/otf2-loop.c
	$(compile_bench) $(patsubst -L%,-isystem %/../include,$(filter -L%,$(otf2_libs))) $(otf2_libs)

target/bench/stopwatch: bench/tools/stopwatch.c
	$(compile_bench)

target/bench/floor.so target/bench/timing-floor.so: target/bench/%.so: bench/tools/%.c
	$(compile_bench) -shared -fPIC $(bench_loader)

target/bench/pti.so: bench/tools/pti.c
	$(compile_bench) -shared -fPIC .deps/pti/libpti_view.so.1

target/bench:
	mkdir -p $@
