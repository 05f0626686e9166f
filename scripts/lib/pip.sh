# shellcheck shell=bash
# Installs PyPI packages into a folder. It needs no venv, and fetches Python or pip where they lack.

# shellcheck source=scripts/lib/apt.sh
source "${BASH_SOURCE[0]%/*}/apt.sh"

# Sets the array `python` to a command for Python 3.10 or later, fit to follow `env`.
find_python() {
    if python3 -c 'import ctypes, ssl, sys; sys.exit(sys.version_info < (3, 10))'; then
        python=("$(python3 -c 'import sys; print(sys.executable)')")
    else
        fetch python3 apt_programs python3
        python=("$(apt_library_path "$store/python3")" "$store/python3/usr/bin/python3")
    fi
}

# Sets the array `pip` to a command for pip, fit to follow `env`.
find_pip() {
    find_python
    if env "${python[@]}" -m pip --version; then
        pip=("${python[@]}" -m pip)
    else
        fetch pip apt_packages "$own_suite" python3-pip-whl
        local wheels=("$store"/pip/usr/share/python-wheels/pip-*.whl)
        pip=("${python[@]}" "${wheels[0]}/pip")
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
