#!/bin/bash
# dependencies.sh TREE: `pkg-config magma` gives the LAPACK and the CUDA toolkit that were found.
set -euxo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -R "$1" "$scratch/prefix"
cd "$scratch"
export PKG_CONFIG_PATH=$scratch/prefix/lib/gabbro/lib/pkgconfig
find_dependencies=prefix/lib/gabbro/find-dependencies

# A toolkit with one routine, under a versioned name only, as in NVIDIA's wheels.
cuda="$scratch/cuda toolkit"
mkdir -p "$cuda/include" "$cuda/lib"
echo 'int get_toolkit_version(void);' > "$cuda/include/cublas_v2.h"
echo 'int get_toolkit_version(void) { return 13; }' | cc -shared -x c - -o "$cuda/lib/libcublas.so.13"
cat > program.c << END
#define GABBRO_NO_CUDA_HEADERS
#include <cublas_v2.h>
#include <magma_lapack.h>
#include <magma_v2.h>
int main(void) {
  return !(get_toolkit_version() == 13 && lapackf77_dlamch("Base") == 2 && magma_get_dgetri_nb(1) == 64);
}
END

CUDA_HOME=$cuda $find_dependencies
eval cc program.c "$(pkg-config --cflags --libs magma)"
./a.out

CUDA_HOME=$scratch LAPACK_LIBS=-lchosen $find_dependencies 2> errors
grep -F "CUDA_HOME=$scratch" errors
[ "$(pkg-config --libs-only-l magma | xargs)" = '-lmagma -lchosen' ]
CUDA_HOME= LAPACK_LIBS= $find_dependencies
[ "$(pkg-config --libs-only-l magma | xargs)" = -lmagma ]
