#!/bin/sh
# assemble.sh ARCHIVE TREE VERSION FEATURES: links the shared libraries from Cargo's static one,
# and lays out everything that is installed. The tree is relocatable.
set -eu
archive=$1 tree=$2 version=$3 features=$4
major=${version%%.*}

system_libraries="-lpthread -ldl -lrt -lm"
case $features in *openblas*) system_libraries="$(pkg-config --libs openblas) $system_libraries" ;; esac
case $features in *ilp64*) definitions=-DMAGMA_ILP64 ;; *) definitions= ;; esac

# link_library NAME FILE SONAME: exports the symbols that `cargo xtask` lists in link/NAME.*.
link_library() {
    ${CC:-cc} -shared -o "$2" "-Wl,-soname,$3,--version-script=link/$1.map" "@link/$1.roots" \
        -Wl,--gc-sections,--strip-debug,--as-needed,-z,defs,-z,nodelete,-z,relro,-z,now,-z,noexecstack \
        ${LDFLAGS:-} "$archive" $system_libraries
}

# link_versioned NAME
link_versioned() {
    name=$1
    link_library "$name" "$tree/lib/$name.so.$version" "$name.so.$major"
    ln -s "$name.so.$version" "$tree/lib/$name.so.$major"
    ln -s "$name.so.$major" "$tree/lib/$name.so"
}

expand_template() {
    sed "s/@VERSION@/$version/g; s/@MAJOR@/$major/g; s/@DEFINITIONS@/$definitions/g" "$1" \
        > "$2/$(basename "$1" .in)"
}

rm -rf "$tree"
mkdir -p "$tree/lib/pkgconfig" "$tree/lib/cmake/Gabbro" \
    "$tree/include/gabbro" "$tree/share/doc/gabbro"

link_versioned libgabbro
link_versioned libgabbro_lapack
# This soname tells Gabbro that a module linked against it passes 64-bit integers.
link_versioned libgabbro64

# MAGMA's headers stay out of the default search path.
for header in include/*; do
    case $header in
    *magma*) cp "$header" "$tree/include/gabbro" ;;
    *) cp "$header" "$tree/include" ;;
    esac
done
. scripts/assemble_magma.sh

expand_template pkgconfig/gabbro.pc.in "$tree/lib/pkgconfig"
expand_template pkgconfig/gabbro64.pc.in "$tree/lib/pkgconfig"
for template in cmake/*.in; do
    expand_template "$template" "$tree/lib/cmake/Gabbro"
done
cp julia/gabbro.jl "$tree/lib/gabbro"
cp -R LICENSE README.md CHANGELOG.md docs "$tree/share/doc/gabbro"
chmod -R u=rwX,go=rX "$tree"
