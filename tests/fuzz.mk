# `make fuzz` runs libFuzzer on each of our parsers, as many at once as `-j` says. It needs a C++
# compiler. Inputs that it has found stay in target/fuzz/PARSER, and failing ones beside that folder.

FUZZ_SECONDS ?= 600
fuzz := target/fuzz
fuzzer := $(fuzz)/build/x86_64-unknown-linux-gnu/release/examples/fuzz
parsers := filter journal variables profile
coverage := level=4 inline-8bit-counters pc-table trace-compares

.PHONY: fuzz fuzzer $(addprefix fuzz-,$(parsers))

fuzz: $(addprefix fuzz-,$(parsers))

fuzzer:
	@scripts/setup otf2
	CARGO_PROFILE_RELEASE_LTO=off RUSTFLAGS="-Cpasses=sancov-module $(addprefix -Cllvm-args=-sanitizer-coverage-,$(coverage))" \
	    $(CARGO) build --release -p zescore-tests --features fuzz --example fuzz \
	    --target x86_64-unknown-linux-gnu --target-dir $(fuzz)/build
	mkdir -p $(addprefix $(fuzz)/,$(parsers))
	cp $(wildcard cli/tests/stored/*/journal-*/*.zsj) $(fuzz)/journal
	sed -n '/^SCOREP_.*_BEGIN/,/^SCOREP_.*_END/p' doc/user/filters.md >$(fuzz)/filter/documented
	rm -rf $(fuzz)/stored && cp -r cli/tests/stored/1-profiled $(fuzz)/stored && rm $(fuzz)/stored/summary.json
	$(release)/zescore finalize $(fuzz)/stored && cp $(fuzz)/stored/profile.cubex $(fuzz)/profile

$(addprefix fuzz-,$(parsers)): fuzz-%: fuzzer
	PARSER=$* $(fuzzer) $(fuzz)/$* -max_total_time=$(FUZZ_SECONDS) -timeout=10 -rss_limit_mb=1024 \
	    -artifact_prefix=$(fuzz)/$*- -verbosity=0 -print_final_stats=1
