# shellcheck shell=bash
# .deps/bin/{shellcheck,ruff,mypy}, with the packages that mypy needs to see.

# shellcheck source=scripts/lib/pip.sh
source "${0%/*}/../lib/pip.sh"

if have shellcheck; then
    launcher bin/shellcheck "$(command -v shellcheck)"
else
    fetch shellcheck apt_programs shellcheck
    launcher bin/shellcheck "$(apt_library_path "$store/shellcheck")" "$store/shellcheck/usr/bin/shellcheck"
fi

fetch_python_packages linters mypy==2.5.0 ruff==0.17.8 py-rattler==0.28.0 pycparser==3.12
launcher bin/mypy "${python[@]}" -m mypy
launcher bin/ruff "$store/linters/bin/ruff"
