#!/usr/bin/env bash
# Installs the test runners that come from npm and PyPI in FOLDER, at the tested versions, and the linters of Ralph's
# hooks for them. What is there already is kept.
set -euo pipefail

readonly NPM=(jest@30.5.2 mocha@12.0.3 vitest@3.2.7 @types/node@20.9.5)
readonly PYPI=(pytest==9.2.0 ruff==0.17.8 mypy==2.5.0)

folder=${1:?usage: install.sh FOLDER}
mkdir -p "$folder"
cd "$folder"
exec 9>lock
flock 9
if [[ $(cat complete 2>/dev/null) != "${NPM[*]} ${PYPI[*]}" ]]; then
    echo '{}' >package.json
    npm install --ignore-scripts --prefer-offline --no-audit --no-fund --loglevel=error "${NPM[@]}"
    /usr/bin/python3 -m venv --clear venv
    venv/bin/pip install --quiet "${PYPI[@]}"
    echo "${NPM[*]} ${PYPI[*]}" >complete
fi
