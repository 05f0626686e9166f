# The emulated card, and the SYCL program that runs on it. See doc/internals/card.md.

card_objects := $(patsubst tests/card/src/%.cpp,target/programs/card/%.o,$(wildcard tests/card/src/*.cpp))

ifneq ($(and $(wildcard .deps/kernel-headers),$(wildcard .deps/bin/g++)),)
programs: target/programs/libcard.so $(if $(wildcard $(icpx)),target/programs/card-sycl target/programs/card-resources)
endif

# The card defines `open`, which the fortified headers would define as well.
target/programs/card/%.o: tests/card/src/%.cpp $(wildcard tests/card/src/*.hpp)
	@mkdir -p $(@D)
	.deps/bin/g++ -std=c++20 -O1 -Wall -Wextra -U_FORTIFY_SOURCE -fPIC -fvisibility=hidden -idirafter .deps/kernel-headers -c -o $@ $<

target/programs/libcard.so: $(card_objects)
	.deps/bin/g++ -shared -pthread -o $@ $^

target/programs/card-sycl: tests/card/sycl.cpp | target/programs
	$(icpx) -fsycl -Wall -Wextra -O1 -o $@ $<

target/programs/card-resources: tests/card/resources.cpp | target/programs
	$(icpx) -fsycl -Wall -Wextra -O2 -Xarch_host -gline-tables-only -o $@ $<
