# make          the release build
# make demo     measures a heat stencil on the soft device, and prints the report
# make quick    the unit tests and a few end-to-end ones, unoptimised and with few downloads
# make test     all tests
# make install  installs into DESTDIR/PREFIX; `make uninstall` undoes it
# make dist     packs the same files into a tarball that works with the C library 2.28 or later
# make dist-source  packs the sources with all that they need to build without a network
# make bench    the overhead beside other tracers; BENCH="launch --rounds 3" chooses
# make bench-scale  finalizes jobs of up to 10,000 ranks, and prints what that costs
# make test-cuda, make bench-cuda  the tests and the benchmark that need an NVIDIA GPU
# make fuzz     runs each parser under libFuzzer for ten minutes, after `make`
# make lint     formatting and static checks
# make clean    removes what was built; `make distclean` also what was fetched and configured
#
# Each fetches what it needs and the system lacks, without root. See doc/internals/building.md.

-include config.mk

PREFIX ?= /usr/local
CARGO ?= cargo
CFLAGS ?= -O2 -g
SYCLFLAGS ?= -O2
TEST_PROFILE ?= quick

release := $(or $(CARGO_TARGET_DIR),target)/release
build := $(CARGO) build --release --workspace --exclude zescore-tests
loader := .deps/loader/default
icpx := .deps/sycl/bin/icpx
page := report/src/html/page

c_programs := $(patsubst tests/programs/c/%.c,target/programs/%,$(wildcard tests/programs/c/*.c))
sycl_programs := $(patsubst tests/programs/sycl/%.cpp,target/programs/sycl-%,$(wildcard tests/programs/sycl/*.cpp))
example_tools := target/programs/heat-logged target/programs/launch-log.so
shell_scripts := configure .ci/run scripts/setup packaging/gather-sources $(wildcard scripts/*/*.sh) \
    tests/programs/safety/with-mover

.PHONY: all demo bench-scale quick test test-inputs test-setup programs lint clean distclean
.DELETE_ON_ERROR:

all:
	@scripts/setup otf2
	$(build)

include packaging/rules.mk

demo: all
	@scripts/setup headers loader
	@$(MAKE) --no-print-directory target/programs/heat
	rm -rf target/demo
	LD_LIBRARY_PATH="$(CURDIR)/$(loader)$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH}" \
	    $(release)/zescore run --soft-device --trace -o target/demo -- target/programs/heat
	$(release)/zescore report target/demo

bench-scale: demo
	@scripts/setup --optional otf2-print python-readers
	$(CARGO) build --release --workspace --examples
	$(release)/examples/scale $(RANKS)

# Runs two commands at once, and fails if either does. Fetching takes one core at most, so it goes
# beside a build.
together = $(1) & first=$$!; $(2); status=$$?; wait $$first && exit $$status
# Most tests have deadlines of their own. This one is for a whole test program, so that none hangs.
cargo_test := CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER="timeout --foreground --verbose 20m" \
    $(CARGO) test --profile $(TEST_PROFILE) --workspace

# The build names a test, so that it has the same features as the tests and nothing compiles twice.
quick:
	@scripts/setup otf2
	+@$(call together,scripts/setup headers loader otf2-print && $(MAKE) --no-print-directory target/programs/heat,\
	    $(CARGO) build --profile $(TEST_PROFILE) --workspace --lib --bins --test smoke)
	$(cargo_test) --lib --bins --test smoke

# The end-to-end tests run the release build, whatever they are compiled with themselves.
# Many tests wait, so twice as many run as there are cores.
test:
	@scripts/setup otf2
	+@$(call together,$(MAKE) --no-print-directory test-inputs,$(build) && $(cargo_test) --no-run)
	@$(MAKE) --no-print-directory $(example_tools)
	ZESCORE_TEST_PRODUCT="$${ZESCORE_TEST_PRODUCT:-$(release)}" \
	RUST_TEST_THREADS="$${RUST_TEST_THREADS:-$$((2 * $$(nproc)))}" \
	    $(cargo_test)

test-inputs: test-setup
	@$(MAKE) --no-print-directory programs

test-setup:
	@scripts/setup --optional loader-1.8 loader-1.21 loader-1.33 sycl intel-driver otf2-print python-readers compilers openmpi mpich
	@scripts/setup --optional site-tools cupti browser kokkos openmp perfetto
	@scripts/setup --optional old-glibc old-python
	@scripts/setup headers loader

# Made by a make of its own, which sees what the set-up has left in .deps/.
programs: $(c_programs) target/programs/heat.so target/programs/allocations.so target/programs/no-reuse.so $(if $(wildcard $(icpx)),$(sycl_programs))

compile_c = $(CC) -std=gnu11 -Wall -Wextra -pthread $(CFLAGS) -isystem .deps/include -o $@ $<
link_loader := $(loader)/libze_loader.so.1 -Wl,--allow-shlib-undefined

target/programs/%: tests/programs/c/%.c $(wildcard tests/programs/c/*.h) | target/programs
	$(compile_c) $(link_loader) -ldl -lm

target/programs/%.so: tests/programs/c/%.c $(wildcard tests/programs/c/*.h) | target/programs
	$(compile_c) -shared -fPIC $(link_loader) -lm

target/programs/allocations.so target/programs/no-reuse.so: target/programs/%.so: tests/programs/preload/%.c | target/programs
	$(compile_c) -shared -fPIC -ldl

programs: target/programs/subscriber.so $(if $(wildcard $(icpx)),target/programs/sycl-library.so)

target/programs/subscriber.so: tests/programs/preload/subscriber.c | target/programs
	$(compile_c) -shared -fPIC -ldl

target/programs/sycl-library.so: tests/programs/preload/sycl-library.cpp | target/programs
	$(icpx) -fsycl -fsycl-host-only -Wall -Wextra -O0 -fPIC -c -o $@.o $<
	$(icpx) -shared -o $@ $@.o -L.deps/sycl/lib -lsycl -Wl,-rpath,$(abspath .deps/sycl/lib)

# The example tool inside a program, both under AddressSanitizer.
target/programs/heat-logged: tests/programs/c/heat.c examples/launch-log.c include/zescore/callbacks.h | target/programs
	$(compile_c) examples/launch-log.c -Iinclude -fsanitize=address -static-libasan \
	    -L$(release) -lzescore $(link_loader) -lm

target/programs/launch-log.so: examples/launch-log.c include/zescore/callbacks.h | target/programs
	$(compile_c) -Iinclude -shared -fPIC -L$(release) -lzescore

target/programs/open-late: link_loader :=

target/programs/sycl-%: tests/programs/sycl/%.cpp $(wildcard tests/programs/sycl/*.hpp) | target/programs
	$(icpx) -fsycl -Wall -Wextra $(SYCLFLAGS) -o $@ $<

include tests/programs/functions/rules.mk
include tests/programs/mpi/rules.mk
include tests/programs/sources/rules.mk
include tests/programs/cuda/rules.mk
include tests/card/rules.mk
include tests/fuzz.mk
include bench/rules.mk

target/programs:
	mkdir -p $@

# With the profile of the tests, so that both use the same build scripts and macros.
clippy := $(CARGO) clippy --profile $(TEST_PROFILE) --workspace --all-targets -- -D warnings

lint:
	@scripts/setup otf2
	$(CARGO) fmt --check
	$(call together,scripts/setup linters page-linters cargo-deny,$(clippy))
	.deps/bin/cargo-deny --locked check licenses bans sources
	.deps/bin/shellcheck --external-sources $(shell_scripts)
	scripts/import_cycles.py
	.deps/bin/ruff check
	.deps/bin/ruff format --check
	.deps/bin/mypy --strict --disable-error-code=import-untyped scripts bench tests/gpu
	.deps/bin/eslint --max-warnings 0 $(page)
	.deps/bin/eslint --max-warnings 0 tests/programs/perfetto
	.deps/bin/tsc --project $(page)

clean:
	$(CARGO) clean
	rm -rf target .mypy_cache .ruff_cache scripts/__pycache__ bench/__pycache__

distclean: clean
	rm -rf .deps config.mk
