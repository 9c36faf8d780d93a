#!/bin/sh
# dist.sh TREE VERSION DIRECTORY: packs the tree as a tarball and, where dpkg-deb exists, a .deb.
set -eu
tree=$1 version=$2 directory=$3
name=gabbro-$version-$(uname -m)-linux

mkdir -p "$directory"
tar --create --gzip --owner=0 --group=0 --transform "s|^\.|$name|S" \
    --file "$directory/$name.tar.gz" --directory "$tree" .
echo "Wrote $directory/$name.tar.gz"
command -v dpkg-deb > /dev/null || exit 0

package=$(mktemp -d)
trap 'rm -rf "$package"' EXIT
chmod 755 "$package"
# The builder's CUDA and LAPACK are left out; postinst finds the user's.
CUDA_HOME= LAPACK_LIBS= DESTDIR=$package PREFIX=/usr scripts/install.sh "$tree" > /dev/null
mkdir -m 755 "$package/DEBIAN"
glibc=$(objdump -T "$tree/lib/libgabbro.so" | sed -n 's/.*GLIBC_\([0-9.]*\).*/\1/p' | sort -V | tail -n 1)
openblas=$(objdump -p "$tree/lib/libgabbro.so" | sed -n 's/.*NEEDED.*libopenblas.*/, libopenblas0/p')
printf '#!/bin/sh\n/usr/lib/gabbro/find-dependencies\n' > "$package/DEBIAN/postinst"
chmod 755 "$package/DEBIAN/postinst"
echo 'activate-noawait ldconfig' > "$package/DEBIAN/triggers"
cat > "$package/DEBIAN/control" << END
Package: gabbro
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: The Gabbro project
Depends: libc6 (>= $glibc), libgcc-s1$openblas
Section: libs
Description: fast stand-in for the LU routines of MAGMA, LAPACK and ScaLAPACK
END
dpkg-deb --root-owner-group -Zgzip --build "$package" "$directory"
