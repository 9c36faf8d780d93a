#!/bin/sh
# install_mkl.sh VENV DIRECTORY: installs MKL's wheel, and links its dispatcher as DIRECTORY/lib/mkl.so.
set -eu
[ ! -e "$2/lib/mkl.so" ] || exit 0
"$1/bin/pip" install --quiet --disable-pip-version-check --ignore-installed --prefix "$2" mkl
cd "$2/lib"
ln -s libmkl_rt.so.* mkl.so
