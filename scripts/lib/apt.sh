# shellcheck shell=bash
# Unpacks Debian or Ubuntu packages into a folder. Apt runs on a state folder of ours, against the
# mirror that the system uses; the system's own lists and packages are neither used nor changed.

# shellcheck source=scripts/lib/store.sh
source "${BASH_SOURCE[0]%/*}/store.sh"

os_release() {
    sed -n "s/^$1=//p" /etc/os-release | tr -d '"'
}

if [[ -n $(os_release UBUNTU_CODENAME) ]]; then
    distribution=ubuntu own_suite=$(os_release UBUNTU_CODENAME) components="main universe"
else
    distribution=debian own_suite=$(os_release VERSION_CODENAME) components=main
fi

# The system's sources for its own release. Some may be third parties', which the keyring refuses.
mirrors() {
    # shellcheck disable=SC2016 # Apt expands these.
    apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' 'Component: main' |
        awk -v own="$own_suite" \
            '($2 == own || $2 ~ /^((old|un)?stable|testing|sid)$/) && !seen[$1]++ { print $1 }'
}

# Makes `private_apt` work on fresh lists of SUITE.
use_suite() {
    have apt-get || fail "this system has no apt"
    apt_state=$deps/cache/apt/$1
    mkdir -p "$apt_state"/{lists/partial,archives/partial,empty}
    : >"$apt_state/status"
    cat >"$apt_state/apt.conf" <<END
#clear APT::Update;
#clear APT::Architectures;
APT::Architectures { "$(dpkg --print-architecture)"; };
APT::Default-Release "";
APT::Install-Recommends "false";
APT::Update::Error-Mode "any";
Acquire::IndexTargets::deb::DEP-11::DefaultEnabled "false";
Acquire::Languages "none";
Acquire::Retries "3";
Dir::Cache "$apt_state";
Dir::Etc::Preferences "$apt_state/status";
Dir::Etc::PreferencesParts "$apt_state/empty";
Dir::Etc::SourceList "$apt_state/sources.list";
Dir::Etc::SourceParts "$apt_state/empty";
Dir::State "$apt_state";
Dir::State::Status "$apt_state/status";
END
    local mirror keyring=/usr/share/keyrings/$distribution-archive-keyring.gpg
    for mirror in $(mirrors); do
        echo "deb [signed-by=$keyring] $mirror $1 $components" >"$apt_state/sources.list"
        private_apt update && return
    done
    fail "none of this system's apt sources has the suite $1"
}

private_apt() {
    apt-get --quiet --config-file "$apt_state/apt.conf" "$@"
}

unpack() {
    local folder=$1 package
    shift
    mkdir -p "$folder/debs"
    (cd "$folder/debs" && private_apt download "$@") || return
    for package in "$folder"/debs/*.deb; do
        dpkg -x "$package" "$folder" || return
    done
    rm -r "$folder/debs"
}

# apt_packages FOLDER SUITE PACKAGE...
apt_packages() {
    use_suite "$2"
    unpack "$1" "${@:3}"
}

# apt_programs FOLDER PACKAGE...: from the system's own release, with all that they depend on but
# the C library, which has to be the system's. They run with the path from `apt_library_path`.
apt_programs() {
    use_suite "$own_suite"
    local closure
    closure=$(private_apt --simulate install "${@:2}" | awk '$1 == "Inst" && $2 != "libc6" { print $2 }')
    # shellcheck disable=SC2086 # One word a package.
    unpack "$1" $closure
}

apt_library_path() {
    echo "LD_LIBRARY_PATH=$1/usr/lib/$multiarch:$1/lib/$multiarch"
}
