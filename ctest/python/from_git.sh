#!/bin/bash
# from_git.sh REPOSITORY: pip builds the last commit from its git URL, in a fresh virtual environment.
set -euxo pipefail
repository=$(realpath "$1")
git -C "$repository" rev-parse HEAD || exit 77
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset MAKEFLAGS MAKELEVEL CARGO_TARGET_DIR
cd "$scratch"

python3 -m venv venv
venv/bin/pip install --no-cache-dir "git+file://$repository@$(git -C "$repository" rev-parse HEAD)" numpy
"$repository/ctest/lapack/logged.sh" dgesv \
    venv/bin/python -c 'import gabbro, numpy; assert numpy.linalg.solve([[4]], [2]) == 0.5'
venv/bin/gabbro check
