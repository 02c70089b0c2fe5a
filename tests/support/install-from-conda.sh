#!/usr/bin/env bash
# Installs a server from conda-forge in FOLDER, at the tested version. What is there already is kept.
set -euo pipefail

readonly USAGE='usage: install-from-conda.sh gitea|temporal FOLDER'

case ${1:-} in
gitea) package=gitea=1.25.5 ;;
temporal) package=temporalio-cli=1.7.0 ;;
*) echo "$USAGE" >&2 && exit 2 ;;
esac
folder=${2:?$USAGE}
mkdir -p "$folder"
cd "$folder"
exec 9>lock
flock 9
if [[ $(cat complete 2>/dev/null) != "$package" ]]; then
    if ! command -v micromamba >/dev/null; then
        echo "The tests on $1 need micromamba to install it. Put micromamba on the PATH." >&2
        exit 1
    fi
    rm -rf env
    # Their only dependency that matters is git, and the tests use the machine's.
    micromamba create --yes --quiet --no-deps --prefix "$PWD/env" --override-channels --channel conda-forge "$package"
    echo "$package" >complete
fi
