# shellcheck shell=bash
# .deps/loader/default/: a Level Zero loader with its layers. It is the system's, else the newest
# of the tests', else the distribution's, else conda-forge's.

# shellcheck source=scripts/lib/conda.sh
source "${0%/*}/../lib/conda.sh"

has_tracing_layer() {
    [[ -e $1/libze_loader.so.1 && -e $1/libze_tracing_layer.so.1 ]]
}

# The folder of the loader that the dynamic linker would find.
system_loader() {
    {
        tr : '\n' <<<"${LD_LIBRARY_PATH-}"
        /sbin/ldconfig -p | sed -n 's|.* => \(.*\)/libze_loader\.so\.1$|\1|p'
    } | while read -r folder; do
        if [[ $folder == /* && $folder != "$deps"/* && -e $folder/libze_loader.so.1 ]]; then
            echo "$folder"
        fi
    done | sed -n 1p
}

# Links the loader's files alone, so that the rest of a system folder overrides nothing.
loader_files() {
    mkdir "$1"
    ln -s "$2"/libze_{loader,tracing_layer,validation_layer}.so.1 "$1"
}

any_loader() {
    if (use_suite "$own_suite" && unpack "$1" libze1) && has_tracing_layer "$1/usr/lib/$multiarch"; then
        ln -s "usr/lib/$multiarch" "$1/lib"
    else
        rm -rf "$1"
        conda_packages "$1" "$2"
    fi
}

offer loader/default
system=$(system_loader)
if has_tracing_layer "$system"; then
    fetch system-loader loader_files "$system"
    link loader/default "$store/system-loader"
elif has_tracing_layer "$deps/loader/1.33"; then
    link loader/default "$deps/loader/1.33"
else
    fetch loader any_loader level-zero=1.33.1
    link loader/default "$store/loader/lib"
fi
