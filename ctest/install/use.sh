#!/bin/bash
# use.sh PREFIX: from an empty directory, builds and runs a program in each way that the manual
# gives. Under /usr, the tools must find Gabbro by themselves.
set -euxo pipefail
prefix=$1 repository=$(realpath "$(dirname "$0")/../..")
logged=$repository/ctest/lapack/logged.sh
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
cp -R "$repository/examples" "$repository/ctest/lapack/solve.f90" .

preload=libgabbro_lapack.so
export PKG_CONFIG_PATH=$prefix/lib/gabbro/pkgconfig
if [ "$prefix" != /usr ]; then
    export PKG_CONFIG_PATH=$PKG_CONFIG_PATH:$prefix/lib/pkgconfig CMAKE_PREFIX_PATH=$prefix
    preload=$prefix/lib/$preload
fi

for package in gabbro magma; do
    cc -Wall -Wextra -Werror examples/factor.c $(pkg-config --cflags --libs $package) -lm
    "$logged" cgetrf ./a.out 50
done
# Even where the flags come first and the linker drops libraries that seem unused.
gfortran -Wl,--as-needed $(pkg-config --libs gabbro) solve.f90 -llapack
"$logged" zgetrf ./a.out
# 64-bit integers, with a LAPACK of that width and without one.
gfortran -fdefault-integer-8 -c solve.f90
for libraries in "$(pkg-config --libs gabbro) -l:liblapack64.so.3" "$(pkg-config --libs gabbro64)"; do
    gfortran -Wl,--as-needed solve.o $libraries
    "$logged" zgetrf ./a.out
done
echo '_Static_assert(sizeof LAPACKE_dgetrf(0, 0, 0, 0, 0, 0) == 8, "");' |
    cc -fsyntax-only $(pkg-config --cflags gabbro64) -include gabbro_lapacke.h -x c -
gfortran "$prefix/include/gabbro/magma.f90" "$repository/ctest/magma/module.f90" $(pkg-config --libs magma)
./a.out
cmake -S examples -B build
cmake --build build
"$logged" cgetrf build/factor 50
gfortran solve.f90 -llapack
LD_PRELOAD=$preload "$logged" zgetrf ./a.out
