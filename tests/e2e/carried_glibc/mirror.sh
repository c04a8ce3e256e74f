#!/usr/bin/env bash
# mirror.sh PINS DIRECTORY: has apt fill a Debian mirror with the pinned packages, and unpack musl beside it.
set -euo pipefail
pins=$1
mkdir -p "$2/apt/lists/partial"
cd "$2"

# With lists of its own, apt can be asked for another CPU's packages and leaves this machine as it is.
apt() {
    apt-get -qq -o Dir::State::Lists="$PWD/apt/lists" -o Dir::Cache="$PWD/apt" -o Dir::State::Status=/dev/null \
        -o APT::Architectures::=amd64 -o APT::Architectures::=arm64 -o APT::Sandbox::User="$(id -un)" \
        -o Dir::Etc::SourceList=/etc/apt/sources.list.d/debian.sources -o Dir::Etc::SourceParts=/dev/null "$@"
}
cmp --silent "$pins" pins && exit
apt update
mapfile -t wanted < <(awk '!/^#/ { print $1 ($2 == "all" ? "" : ":" $2) "=" $3 }' "$pins")
apt download musl "${wanted[@]}"
while read -r name architecture version path _; do
    install -D "${name}_${version/:/%3a}_$architecture.deb" "$path"
done < <(grep -v '^#' "$pins")
dpkg-deb --extract musl_*.deb musl
rm -r apt ./*.deb
cp "$pins" pins
