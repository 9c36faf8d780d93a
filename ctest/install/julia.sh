#!/bin/bash
# julia.sh PREFIX DIRECTORY: tests gabbro.jl with the Julia on PATH, or else installs one in DIRECTORY.
set -euo pipefail
here=$(dirname "$0")
PATH=$PATH:$2/bin
if ! command -v julia; then
    command -v micromamba || { echo "This test needs julia or micromamba on PATH" && exit 77; }
    micromamba create --yes --quiet --prefix "$2" --override-channels --channel conda-forge julia
fi
"$here/../lapack/logged.sh" "$(echo {s,d,c,z}getr{f,s,i})" \
    julia --startup-file=no "$here/solve.jl" "$1/lib/gabbro/gabbro.jl"
