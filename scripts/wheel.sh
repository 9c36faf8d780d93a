#!/bin/sh
# wheel.sh TREE DIRECTORY: where pip exists, packs the tree's libgabbro_lapack.so as a Python wheel.
set -eu
tree=$1 directory=$2

if ! python3 -m pip --version > /dev/null 2>&1; then
    echo "No wheel: python3 has no pip"
elif objdump -p "$tree/lib/libgabbro_lapack.so" | grep -q 'NEEDED.*libopenblas'; then
    echo "No wheel: the openblas feature could override NumPy's own BLAS"
else
    # setuptools would pack modules that an earlier build has left there.
    rm -rf build/python
    GABBRO_TREE=$tree python3 -m pip wheel --quiet --disable-pip-version-check --wheel-dir "$directory" .
    echo Wrote "$directory"/gabbro-*.whl
fi
