# make install, make uninstall, make dist and make dist-source. See doc/user/installing.md.
#
# No installed file names the prefix, so the tree can be moved, and the tarball is the same tree.

.PHONY: install uninstall dist dist-build dist-source

version := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
libraries := libzescore.so libzescore_soft_device.so
headers := $(wildcard include/*/*)
pkg_config_file := lib/pkgconfig/zescore.pc
module_file := share/modulefiles/zescore/$(version)
dist_name := zescore-$(version)-x86_64-linux
source_name := zescore-$(version)
dist_folder := $(dir $(release))dist
old_glibc := $(CURDIR)/.deps/old-glibc

# $(call fill_in,TEMPLATE,FILE)
fill_in = sed 's/@VERSION@/$(version)/' $(1) | install -D -m 644 /dev/stdin "$(2)"

# $(call install_into,FOLDER,BUILD_FOLDER)
define install_into
rm -rf "$(1)/share/doc/zescore/licenses"
install -D -m 755 -t "$(1)/bin" $(2)/zescore
install -D -m 755 -t "$(1)/lib" $(addprefix $(2)/,$(libraries))
install -D -m 644 -t "$(1)/include/scorep" include/scorep/*
install -D -m 644 -t "$(1)/include/zescore" include/zescore/*
install -D -m 644 -t "$(1)/share/doc/zescore" README.md
install -D -m 644 -t "$(1)/share/doc/zescore/doc/user" doc/user/*
install -D -m 644 -t "$(1)/share/doc/zescore/doc/internals" doc/internals/*
$(call fill_in,packaging/zescore.pc.in,$(1)/$(pkg_config_file))
$(call fill_in,packaging/modulefile.in,$(1)/$(module_file))
umask 022 && $(2)/zescore generate "$(1)/share"
endef

# $(call pack,NAME) turns that folder of $(dist_folder) into a tarball.
define pack
tar -C $(dist_folder) --sort=name --owner=0 --group=0 --numeric-owner --mode=go=rX \
    -czf $(dist_folder)/$(1).tar.gz $(1)
rm -r $(dist_folder)/$(1)
@echo "$@: made $(dist_folder)/$(1).tar.gz"
endef

install: all
	$(call install_into,$(DESTDIR)$(PREFIX),$(release))

uninstall:
	cd "$(DESTDIR)$(PREFIX)" && \
	rm -f bin/zescore $(addprefix lib/,$(libraries)) $(headers) $(pkg_config_file) $(module_file) \
	    share/man/man1/zescore.1 share/man/man1/zescore-*.1 share/zsh/site-functions/_zescore \
	    share/bash-completion/completions/zescore share/fish/vendor_completions.d/zescore.fish && \
	rm -rf share/doc/zescore && \
	{ rmdir include/scorep include/zescore $(dir $(module_file)) 2>/dev/null || true; }

# This build is linked for the C library 2.28, whichever this machine has.
dist-build:
	@scripts/setup old-glibc
	CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER="$(old_glibc)/cc" ZESCORE_DIST_OTF2="$(old_glibc)/otf2" \
	    $(CARGO) build --release --locked --target-dir $(dist_folder)/build \
	    -p zescore -p zescore-hooks -p zescore-soft-device

dist: dist-build
	rm -rf $(dist_folder)/$(dist_name)
	$(call install_into,$(dist_folder)/$(dist_name),$(dist_folder)/build/release)
	$(call pack,$(dist_name))

dist-source:
	@scripts/setup otf2-source
	rm -rf $(dist_folder)/$(source_name)
	CARGO="$(CARGO)" packaging/gather-sources $(dist_folder)/$(source_name)
	$(call pack,$(source_name))
