# The benchmark. See doc/performance.md.

PYTHON ?= python3

bench_built := $(addprefix target/bench/,stopwatch floor.so pti.so calls launches \
    functions-plain functions-instrumented functions-timer)
bench_headers := $(wildcard bench/programs/*.h) tests/programs/c/common.h
bench_loader := .deps/loader/1.33/libze_loader.so.1 -Wl,--allow-shlib-undefined
compile_bench = $(compile_c) -D_GNU_SOURCE -Itests/programs/c

.PHONY: bench bench-programs

bench: all
	@scripts/setup headers loader-1.33 sycl pti --optional intel-driver
	@$(MAKE) --no-print-directory bench-programs
	$(PYTHON) -m bench --product $(release) $(BENCH)

bench-programs: $(bench_built)

$(bench_built): $(bench_headers) | target/bench

target/bench/%: bench/programs/%.c
	$(compile_bench) $(bench_loader)

target/bench/functions-instrumented: variant := -finstrument-functions
target/bench/functions-timer: variant := -DREAD_TIMER
target/bench/functions-%: bench/programs/functions.c
	$(compile_bench) $(variant) $(bench_loader)

target/bench/stopwatch: bench/tools/stopwatch.c
	$(compile_bench)

target/bench/floor.so: bench/tools/floor.c
	$(compile_bench) -shared -fPIC $(bench_loader)

target/bench/pti.so: bench/tools/pti.c
	$(compile_bench) -shared -fPIC .deps/pti/libpti_view.so.1

target/bench:
	mkdir -p $@
