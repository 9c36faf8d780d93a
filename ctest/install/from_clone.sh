#!/bin/bash
# from_clone.sh REPOSITORY: the README's commands on a fresh clone of the last commit.
set -euxo pipefail
repository=$(realpath "$1")
git -C "$repository" rev-parse HEAD || exit 77
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset MAKEFLAGS MAKELEVEL PREFIX DESTDIR CARGO_TARGET_DIR
git clone --quiet "file://$repository" "$scratch/a clone"
cd "$scratch/a clone"

make example
# As under sudo, which has no Cargo.
make install PREFIX="$scratch/prefix" CARGO=false
make install PREFIX=/opt/gabbro DESTDIR="$scratch/staged"
diff -r -x '*.pc' "$scratch/prefix" "$scratch/staged/opt/gabbro"
make dist
ls build/dist/gabbro-*-py3-none-linux_*.whl
[ -z "$(git status --porcelain)" ]

# Nothing installed may lead back to the build.
mv build/dist "$scratch"
rm -r build target
"$repository/ctest/install/use.sh" "$scratch/prefix"
tar -xf "$scratch"/dist/*.tar.gz -C "$scratch"
"$repository/ctest/install/use.sh" "$scratch"/gabbro-*-linux

make uninstall PREFIX="$scratch/prefix"
make uninstall PREFIX=/opt/gabbro DESTDIR="$scratch/staged"
[ -z "$(find "$scratch/prefix" "$scratch/staged" ! -type d)" ]
