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

# The second line pins what mypy depends on, so that no new release changes its verdict.
fetch_python_packages linters mypy==2.5.0 ruff==0.17.8 py-rattler==0.28.0 \
    ast-serialize==0.13.1 librt==0.17.0 mypy-extensions==1.2.0 pathspec==1.1.1 typing-extensions==4.16.0
launcher bin/mypy "${python[@]}" -m mypy
launcher bin/ruff "$store/linters/bin/ruff"
