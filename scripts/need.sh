#!/bin/sh
# need.sh PACKAGE...: installs those of the Debian packages that are missing, and says so.
set -eu

if ! command -v dpkg-query > /dev/null; then
    echo "This is not Debian or Ubuntu. Please install the equivalents of: $*" >&2
    exit 0
fi

missing=
for package in "$@"; do
    dpkg-query -W -f '${db:Status-Status}\n' "$package" 2> /dev/null | grep -qx installed ||
        missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "Installing with apt-get:$missing"
sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
apt_get="$sudo env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300"
$apt_get update
$apt_get install -y --no-install-recommends $missing > /dev/null
