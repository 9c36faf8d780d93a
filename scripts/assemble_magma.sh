# Sourced by assemble.sh. Makes lib/gabbro a prefix of the shape that MAGMA installs.
magma=$tree/lib/gabbro headers=$tree/include/gabbro
mkdir -p "$magma/lib" "$magma/include" "$magma/pkgconfig"

link_library libmagma "$magma/libmagma.so" libmagma.so
# Build systems require this library, even where they call none of its routines.
${CC:-cc} -shared -o "$magma/libmagma_sparse.so" -Wl,-soname,libmagma_sparse.so ${LDFLAGS:-} -x c /dev/null
for library in libmagma.so libmagma_sparse.so; do
    # Debian's soname.
    ln -s $library "$magma/$library.2"
    ln -s "../$library" "../$library.2" "$magma/lib"
done

# MFEM's makefile names the static library. It has one object, in which only MAGMA's names are global.
object=$magma/lib/magma.o
${CC:-cc} -r -nostdlib -o "$object" @link/libmagma.roots -Wl,--gc-sections,--strip-debug "$archive"
objcopy --remove-section=.llvmbc --remove-section=.llvmcmd $(sed 's/^-u /-G /' link/libmagma.roots) "$object"
${AR:-ar} crs "$magma/lib/libmagma.a" "$object"
rm "$object"

# Programs include parts of MAGMA's interface by name. The sparse part has no routines here.
parts="magmasparse magmablas magma_auxiliary magma_copy magma_batched magma_vbatched"
for p in s d c z; do
    parts="$parts magma_$p magmablas_$p magma_${p}batched magma_${p}vbatched"
    echo '#include "magma_lapack.h"' > "$headers/magma_${p}lapack.h"
done
for part in $parts magma_ds magma_zc magmablas_ds magmablas_zc; do
    echo '#include "magma_v2.h"' > "$headers/$part.h"
done

integer_flags=
if [ -n "$definitions" ]; then
    printf '\n#ifndef MAGMA_ILP64\n#define MAGMA_ILP64\n#endif\n' >> "$headers/magma_config.h"
    sed -i 's/gabbro_int = c_int/gabbro_int = c_long_long/' "$headers/magma2.f90"
    integer_flags=-fdefault-integer-8
fi
for header in "$headers"/*; do
    ln -s "../../../include/gabbro/${header##*/}" "$magma/include"
done
# Compiled modules stay out of the sources' directory, where another compiler would read them first.
if command -v gfortran > /dev/null; then
    (cd "$magma/include" && gfortran -fsyntax-only $integer_flags magma.f90)
fi

expand_template pkgconfig/magma.pc.in "$magma/pkgconfig"
expand_template pkgconfig/magma-dependencies.pc.in "$magma/pkgconfig"
ln -s ../pkgconfig "$magma/lib"
cp scripts/find-dependencies "$magma"
