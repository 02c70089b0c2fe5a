#!/usr/bin/env bash
# Installs Gitea from conda-forge in FOLDER, at the tested version. What is there already is kept.
set -euo pipefail

readonly PACKAGE=gitea=1.25.5

folder=${1:?usage: install.sh FOLDER}
mkdir -p "$folder"
cd "$folder"
exec 9>lock
flock 9
if [[ $(cat complete 2>/dev/null) != "$PACKAGE" ]]; then
    if ! command -v micromamba >/dev/null; then
        echo "The tests on Gitea need micromamba to install it. Put micromamba on the PATH." >&2
        exit 1
    fi
    rm -rf env
    # Its only dependency that matters is git, and the tests use the machine's.
    micromamba create --yes --quiet --no-deps --prefix "$PWD/env" --override-channels --channel conda-forge "$PACKAGE"
    echo "$PACKAGE" >complete
fi
