# make          the release build
# make demo     measures a heat stencil on the soft device, and prints the report
# make test     all tests
# make install  copies the command, the libraries and the headers to DESTDIR/PREFIX
# make lint     formatting and static checks
# make clean    removes what was built; `make distclean` also what was fetched and configured
#
# Each fetches what it needs and the system lacks, without root. See doc/building.md.

-include config.mk

PREFIX ?= /usr/local
CARGO ?= cargo
CFLAGS ?= -O2 -g
SYCLFLAGS ?= -O2

release := $(or $(CARGO_TARGET_DIR),target)/release
loader := .deps/loader/default
icpx := .deps/sycl/bin/icpx

c_programs := $(patsubst tests/programs/c/%.c,target/programs/%,$(wildcard tests/programs/c/*.c))
sycl_programs := $(patsubst tests/programs/sycl/%.cpp,target/programs/sycl-%,$(wildcard tests/programs/sycl/*.cpp))
shell_scripts := configure .ci/run scripts/setup $(wildcard scripts/*/*.sh)

.PHONY: all install demo test test-setup programs lint clean distclean
.DELETE_ON_ERROR:

all:
	@scripts/setup otf2
	$(CARGO) build --release --workspace

install: all
	install -D -m 755 -t "$(DESTDIR)$(PREFIX)/bin" $(release)/zescore
	install -D -m 755 -t "$(DESTDIR)$(PREFIX)/lib" $(release)/lib*.so
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/include/scorep" include/scorep/*

demo: all
	@scripts/setup headers loader
	@$(MAKE) --no-print-directory target/programs/heat
	rm -rf target/demo
	LD_LIBRARY_PATH="$(CURDIR)/$(loader)$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH}" \
	    $(release)/zescore run --soft-device --trace -o target/demo -- target/programs/heat
	$(release)/zescore report target/demo

test: all test-setup
	@$(MAKE) --no-print-directory programs
	$(CARGO) test --release --workspace

test-setup:
	@scripts/setup --optional loader-1.8 loader-1.21 loader-1.33 sycl intel-driver otf2-print python-readers compilers openmpi mpich
	@scripts/setup headers loader

# Made by a make of its own, which sees what the set-up has left in .deps/.
programs: $(c_programs) target/programs/heat.so $(if $(wildcard $(icpx)),$(sycl_programs))

compile_c = $(CC) -std=gnu11 -Wall -Wextra -pthread $(CFLAGS) -isystem .deps/include -o $@ $<
link_loader := $(loader)/libze_loader.so.1 -Wl,--allow-shlib-undefined

target/programs/%: tests/programs/c/%.c $(wildcard tests/programs/c/*.h) | target/programs
	$(compile_c) $(link_loader) -ldl -lm

target/programs/%.so: tests/programs/c/%.c $(wildcard tests/programs/c/*.h) | target/programs
	$(compile_c) -shared -fPIC $(link_loader) -lm

target/programs/open-late: link_loader :=

target/programs/sycl-%: tests/programs/sycl/%.cpp $(wildcard tests/programs/sycl/*.hpp) | target/programs
	$(icpx) -fsycl -Wall -Wextra $(SYCLFLAGS) -o $@ $<

include tests/programs/functions/rules.mk
include tests/programs/mpi/rules.mk

target/programs:
	mkdir -p $@

lint:
	@scripts/setup otf2 linters
	$(CARGO) fmt --check
	$(CARGO) clippy --workspace --all-targets -- -D warnings
	.deps/bin/shellcheck --external-sources $(shell_scripts)
	.deps/bin/ruff check
	.deps/bin/ruff format --check
	.deps/bin/mypy --strict --disable-error-code=import-untyped scripts

clean:
	$(CARGO) clean
	rm -rf target .mypy_cache .ruff_cache scripts/__pycache__

distclean: clean
	rm -rf .deps config.mk
