# What `.ci/run` and `.ci/slow` share.
# shellcheck shell=bash

step() {
    printf '\n== %s (at %d s)\n' "$*" "$SECONDS"
    "$@"
}

# Takes pairs such as `bwrap=bubblewrap`: a program or a path, and the Debian package that has it. It takes root.
install_missing() {
    local pair missing=()
    for pair; do
        [[ ${pair%%=*} == /* && -e ${pair%%=*} ]] || command -v "${pair%%=*}" >/dev/null || missing+=("${pair#*=}")
    done
    if ((${#missing[@]})); then
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
    fi
}
