# shellcheck shell=bash
# .deps/bin/{g++,gfortran}: the compilers for the test programs that are not in C.

# shellcheck source=scripts/lib/apt.sh
source "${0%/*}/../lib/apt.sh"

# Each is both a command and a package.
for compiler in g++ gfortran; do
    offer "bin/$compiler"
    if have "$compiler"; then
        launcher "bin/$compiler" "$(command -v "$compiler")"
    else
        folder=$store/$compiler
        fetch "$compiler" apt_programs "$compiler"
        # What it links has to find the language's runtime library, which the system may lack too.
        launcher "bin/$compiler" "$(apt_library_path "$folder")" "$folder/usr/bin/$compiler" \
            "-Wl,-rpath,$folder/usr/lib/$multiarch"
    fi
done
