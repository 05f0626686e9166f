# shellcheck shell=bash
# Installs conda-forge packages into a folder: by micromamba, or else by py-rattler from PyPI.

# shellcheck source=scripts/lib/pip.sh
source "${BASH_SOURCE[0]%/*}/pip.sh"

# conda_packages FOLDER SPECIFICATION...
conda_packages() {
    local cache=$deps/cache/conda
    if have micromamba; then
        CONDA_PKGS_DIRS=$cache/pkgs micromamba create --yes --root-prefix "$cache" \
            --override-channels --channel conda-forge --prefix "$@"
    else
        fetch_python_packages rattler py-rattler==0.28.0
        env "${python[@]}" "$root/scripts/lib/conda_install.py" "$cache" "$@"
    fi
    rm -rf "$cache"
}
