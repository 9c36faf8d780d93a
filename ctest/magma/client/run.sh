#!/bin/bash
# run.sh MAGMA_DIR: builds and runs programs that are given nothing but that directory.
set -euxo pipefail
magma=$1 source=$(realpath "$(dirname "$0")")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

cmake -S "$source" -B . -DMAGMA_DIR="$magma"
cmake --build .
./shared_client
./static_client
# The static library takes no LAPACK name from the program.
diff <(nm --extern-only --defined-only --format=just-symbols "$magma/lib/libmagma.a" | sort) \
    <(nm --dynamic --defined-only --format=just-symbols "$magma/lib/libmagma.so" | sort)

# A program that was linked against Debian's MAGMA. Its stand-in fails.
echo 'int magma_init(void) { return 1; }' | cc -shared -x c - -o libmagma.so.2 -Wl,-soname,libmagma.so.2
echo 'int magma_init(void); int main(void) { return magma_init(); }' > debian.c
cc debian.c -L. -l:libmagma.so.2 -Wl,--enable-new-dtags,-rpath,"$scratch"
./a.out && exit 1
LD_LIBRARY_PATH=$magma ./a.out
LD_LIBRARY_PATH=$magma/lib ./a.out
# DT_RPATH, as in Spack's and conda's programs, comes before the library path, but after the preload.
cc debian.c -L. -l:libmagma.so.2 -Wl,--disable-new-dtags,-rpath,"$scratch"
LD_LIBRARY_PATH=$magma ./a.out && exit 1
LD_PRELOAD=$magma/libmagma.so ./a.out

for header in "$magma"/include/*.h; do echo "#include <${header##*/}>"; done |
    cc -Wall -Wextra -Werror -fsyntax-only -I"$magma/include" -x c -

flags=(-Wall -Wextra -Werror -I"$magma/include" -L"$magma/lib" -Wl,-rpath,"$magma/lib" -lmagma)
if grep -qx '#define MAGMA_ILP64' "$magma/include/magma_config.h"; then flags+=(-fdefault-integer-8); fi
gfortran "$magma/include/magma2.f90" "$source/modules.f90" "${flags[@]}"
./a.out
gfortran "$source/../module.f90" "${flags[@]}"
./a.out
