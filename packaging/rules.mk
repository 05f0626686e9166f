# make install, make uninstall and make dist. See doc/user/installing.md.
#
# No installed file names the prefix, so the tree can be moved, and the tarball is the same tree.

.PHONY: install uninstall dist

version := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
libraries := libzescore.so libzescore_soft_device.so
headers := $(wildcard include/*/*)
pkg_config_file := lib/pkgconfig/zescore.pc
module_file := share/modulefiles/zescore/$(version)
dist_name := zescore-$(version)-x86_64-linux
dist_folder := $(dir $(release))dist

# $(call fill_in,TEMPLATE,FILE)
fill_in = sed 's/@VERSION@/$(version)/' $(1) | install -D -m 644 /dev/stdin "$(2)"

# $(call install_into,FOLDER)
define install_into
rm -rf "$(1)/share/doc/zescore/licenses"
install -D -m 755 -t "$(1)/bin" $(release)/zescore
install -D -m 755 -t "$(1)/lib" $(addprefix $(release)/,$(libraries))
install -D -m 644 -t "$(1)/include/scorep" include/scorep/*
install -D -m 644 -t "$(1)/include/zescore" include/zescore/*
install -D -m 644 -t "$(1)/share/doc/zescore" README.md
install -D -m 644 -t "$(1)/share/doc/zescore/doc/user" doc/user/*
install -D -m 644 -t "$(1)/share/doc/zescore/doc/internals" doc/internals/*
$(call fill_in,packaging/zescore.pc.in,$(1)/$(pkg_config_file))
$(call fill_in,packaging/modulefile.in,$(1)/$(module_file))
umask 022 && $(release)/zescore generate "$(1)/share"
endef

install: all
	$(call install_into,$(DESTDIR)$(PREFIX))

uninstall:
	cd "$(DESTDIR)$(PREFIX)" && \
	rm -f bin/zescore $(addprefix lib/,$(libraries)) $(headers) $(pkg_config_file) $(module_file) \
	    share/man/man1/zescore.1 share/man/man1/zescore-*.1 share/zsh/site-functions/_zescore \
	    share/bash-completion/completions/zescore share/fish/vendor_completions.d/zescore.fish && \
	rm -rf share/doc/zescore && \
	{ rmdir include/scorep include/zescore $(dir $(module_file)) 2>/dev/null || true; }

dist: all
	rm -rf $(dist_folder)
	$(call install_into,$(dist_folder)/$(dist_name))
	tar -C $(dist_folder) --sort=name --owner=0 --group=0 --numeric-owner --mode=go=rX \
	    -czf $(dist_folder)/$(dist_name).tar.gz $(dist_name)
	rm -r $(dist_folder)/$(dist_name)
	@# An OTF2 without a usable static library is linked by its full path.
	@readelf -d $(release)/zescore | \
	    sed -n 's|.*(NEEDED).*\[\(/.*\)\]|dist: notice: the tarball works only on machines that have \1|p' >&2
	@echo "dist: made $(dist_folder)/$(dist_name).tar.gz"
