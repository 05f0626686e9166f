# shellcheck shell=bash
# .deps/bin/{mandoc,modulecmd,pkg-config}: what reads the files of an installation.

# shellcheck source=scripts/lib/apt.sh
source "${0%/*}/../lib/apt.sh"

usr=$store/site-tools/usr
libraries=$(apt_library_path "$store/site-tools")
fetch site-tools apt_programs environment-modules mandoc pkgconf tcl8.6

launcher bin/mandoc "$libraries" "$usr/bin/mandoc"
launcher bin/pkg-config "$libraries" "$usr/bin/pkgconf"
launcher bin/modulecmd "$libraries" "TCL_LIBRARY=$usr/share/tcltk/tcl8.6" \
    "$usr/bin/tclsh8.6" "$(find "$usr/lib" -name modulecmd.tcl -type f)"
