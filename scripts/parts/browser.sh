# shellcheck shell=bash
# .deps/bin/browser: a headless Chromium, in which the tests open the report's page.

# shellcheck source=scripts/lib/apt.sh
source "${0%/*}/../lib/apt.sh"

# headless_shell FOLDER: with those of its libraries that the system lacks. Its package also asks
# for desktop tools, which would bring a graphics stack along.
headless_shell() {
    local own=(chromium-headless-shell chromium-common) libraries closure package lacking=()
    use_suite "$own_suite"
    libraries=$(apt-cache --config-file "$apt_state/apt.conf" depends --important "${own[@]}" |
        awk '$1 == "Depends:" && $2 ~ /^(lib|zlib)/ { print $2 }')
    # shellcheck disable=SC2086 # One word a package.
    closure=$(private_apt --simulate install $libraries | awk '$1 == "Inst" { print $2 }')
    for package in $closure; do
        [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package") == installed* ]] ||
            lacking+=("$package")
    done
    unpack "$1" "${own[@]}" fonts-dejavu-core "${lacking[@]}"
    echo "<fontconfig><dir>$1/usr/share/fonts</dir><cachedir>$1/font-cache</cachedir></fontconfig>" \
        >"$1/fonts.conf"
}

offer bin/browser
for name in chromium-headless-shell chromium google-chrome; do
    if have "$name"; then
        launcher bin/browser "$(command -v "$name")" --headless
        exit
    fi
done

fetch browser headless_shell
usr=$store/browser/usr
launcher bin/browser "$(apt_library_path "$store/browser"):$usr/lib/$multiarch/pulseaudio" \
    "FONTCONFIG_FILE=$store/browser/fonts.conf" "$usr/lib/chromium/chromium-headless-shell"
"$deps/bin/browser" --version
