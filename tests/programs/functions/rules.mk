# The builds of app.cpp, and the libraries that go with them.

functions := tests/programs/functions
built := target/programs/functions
cxx := .deps/bin/g++
programs: $(if $(wildcard $(cxx)),$(addprefix $(built)-,pie fixed stripped plain))
programs: $(addprefix $(built)-,first.so other.so plain-first.so plain-other.so counter.so lines)

instrument := -finstrument-functions
unless_plain = $(if $(findstring plain,$@),,$(instrument))
# Frames have to stay on the stack, and lines have to be known, whatever CFLAGS says.
functions_flags := -O2 -g -fno-optimize-sibling-calls -Wall -Wextra
link_work = $(filter %.so,$^) -Wl,-rpath,'$$ORIGIN',--allow-shlib-undefined

$(built)-work.so $(built)-plain-work.so: $(functions)/work.c tests/programs/c/common.h | target/programs
	$(CC) $(functions_flags) $(unless_plain) -isystem .deps/include \
	    -shared -fPIC -Wl,-soname,$(@F) -o $@ $< $(loader)/libze_loader.so.1 -Wl,--allow-shlib-undefined

$(addprefix $(built)-,first.so other.so plain-first.so plain-other.so): $(built)-%.so: $(functions)/plugin.c | target/programs
	$(CC) $(functions_flags) $(unless_plain) -DNAME=$(*:plain-%=%) -shared -fPIC -o $@ $<

$(built)-counter.so: $(functions)/counter.c | target/programs
	$(CC) $(functions_flags) -shared -fPIC -o $@ $<

$(built)-lines: $(functions)/lines.c tests/programs/c/common.h | target/programs
	$(CC) $(functions_flags) -isystem .deps/include -o $@ $< $(loader)/libze_loader.so.1 -Wl,--allow-shlib-undefined

$(built)-pie: variant := $(instrument) -fPIE -pie
$(built)-fixed: variant := $(instrument) -fno-PIE -no-pie
$(built)-stripped: variant := $(instrument) -s
$(built)-pie $(built)-fixed $(built)-stripped: $(built)-work.so
$(built)-plain: $(built)-plain-work.so

$(addprefix $(built)-,pie fixed stripped plain): $(functions)/app.cpp
	$(cxx) $(functions_flags) $(variant) -pthread -o $@ $< $(link_work) -ldl
