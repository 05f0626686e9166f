# shellcheck shell=bash
# Installs PyPI packages into a folder. It gets a missing pip, and with apt a missing Python.

# shellcheck source=scripts/lib/apt.sh
source "${BASH_SOURCE[0]%/*}/apt.sh"

# A caller that can do with an older Python has a local variable of this name.
oldest_python=3.10

# Sets the array `python` to a command for a Python that is new enough, fit to follow `env`. SLES and
# RHEL have their newer ones under longer names, and RHEL 8 may have only that of its own tools.
find_python() {
    local name path check="import ctypes, ssl, sys; sys.exit(sys.version_info < (${oldest_python/./, }))"
    for name in python3 python3.{14..6} /usr/libexec/platform-python; do
        if have "$name" && path=$("$name" -c "import sys; print(sys.executable); $check"); then
            python=("$path")
            return
        fi
    done
    have apt-get || fail "This needs Python $oldest_python or later: install it, or load its module."
    fetch python3 apt_programs python3
    python=("$(apt_library_path "$store/python3")" "$store/python3/usr/bin/python3")
}

# virtual_environment FOLDER PYTHON
virtual_environment() {
    "$2" -m venv "$1"
}

# Sets the array `pip` to a command for pip, fit to follow `env`.
find_pip() {
    find_python
    if env "${python[@]}" -m pip --version; then
        pip=("${python[@]}" -m pip)
    elif have apt-get; then
        fetch pip apt_packages "$own_suite" python3-pip-whl
        local wheels=("$store"/pip/usr/share/python-wheels/pip-*.whl)
        pip=("${python[@]}" "${wheels[0]}/pip")
    else
        # Only Debian and its kin take the pip out of Python's own library.
        fetch pip virtual_environment "${python[@]}"
        pip=("$store/pip/bin/python" -m pip)
    fi
}

run_pip() {
    find_pip
    env PIP_USER=no PIP_REQUIRE_VIRTUALENV=no "${pip[@]}" --no-cache-dir "$@"
}

# pip_install FOLDER PYTHON_VERSION REQUIREMENT...: the version is there to tell calls apart.
pip_install() {
    run_pip install --target "$1" "${@:3}"
}

# fetch_python_packages NAME REQUIREMENT...
# Fills store/NAME, and sets the array `python` to a command that can import from it.
fetch_python_packages() {
    find_python
    fetch "$1" pip_install "$(env "${python[@]}" --version)" "${@:2}"
    python=("PYTHONPATH=$store/$1" "${python[@]}" -s)
}
