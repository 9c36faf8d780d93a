#!/bin/sh
# install.sh TREE copies the tree to $DESTDIR$PREFIX. install.sh --remove uninstalls it.
set -eu

case $PREFIX in "~" | "~/"*) PREFIX=$HOME${PREFIX#"~"} ;; esac
prefix=$(realpath --canonicalize-missing --no-symlinks "${PREFIX:-/}")
root=${DESTDIR:-}$prefix

# Every name here is Gabbro's own.
remove_installed_files() {
    rm -rf "$root/lib/gabbro" "$root/lib/cmake/Gabbro" "$root/include/gabbro" "$root/share/doc/gabbro"
    rm -f "$root"/lib/libgabbro.so* "$root"/lib/libgabbro_lapack.so* "$root"/lib/libgabbro64.so* \
        "$root"/include/gabbro.h "$root"/include/gabbro_*.h "$root/lib/pkgconfig/gabbro.pc" \
        "$root/lib/pkgconfig/gabbro64.pc"
}

if [ "$1" = --remove ]; then
    remove_installed_files
    echo "Removed Gabbro from $root"
    exit
fi

# Unlinking first leaves running programs their old copy.
remove_installed_files
umask 022
mkdir -p "$root"
cp -RP "$1"/* "$root"
for file in lib/pkgconfig/gabbro.pc lib/pkgconfig/gabbro64.pc lib/gabbro/pkgconfig/magma.pc \
    lib/gabbro/pkgconfig/magma-dependencies.pc; do
    { printf 'prefix=%s\n' "$prefix" | sed 's/[ #"'\''\\]/\\&/g' && sed 1d "$1/$file"; } > "$root/$file"
done
"$root/lib/gabbro/find-dependencies"
echo "Installed Gabbro in $root"
