#!/bin/bash
# Usage: image.sh SUITE FOLDER [KERNEL]
# Makes a plain Debian with sshd below FOLDER, unless it is there, and prints its path. It is for a container, or with
# the package KERNEL for a virtual machine. Its only apt source is a folder of its own, with what nodes install.
set -euo pipefail
suite=$1 kernel=${3:-}

# The container's share of the set-up is the same as for `local` machines.
customise=$(realpath "$(dirname "$0")/../../../../providers/src/local/image/customise.sh")
image=$(realpath "$2")/plain-$suite${kernel:+-vm}-$(cat "$0" "$customise" | sha256sum | cut -c -12)
echo "$image"
exec >&2 9>"$image.lock"
flock 9
[[ ! -d $image ]] || exit 0
root=$image.partial
rm -rf "$root"
export SPARE_PACKAGES='containerd runc containernetworking-plugins nftables iproute2 kmod ca-certificates keepalived'
[[ $suite == bookworm ]] || SPARE_PACKAGES+=' rust-coreutils'
[[ -z $kernel ]] || SPARE_PACKAGES+=' apparmor'

# shellcheck disable=SC2016 # mmdebstrap gives its hooks the root as $1.
setpriv --pdeathsig=KILL unshare --mount --pid --fork --kill-child --mount-proc \
    mmdebstrap --quiet --variant=minbase --mode=root --include="systemd,systemd-sysv,dbus,openssh-server,sudo${kernel:+,udev,$kernel}" \
    --dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
    --customize-hook='mkdir -p "$1/srv/debian/partial"' \
    --customize-hook='APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get -qq install --download-only -o Dir::Cache::archives="$1/srv/debian" $SPARE_PACKAGES' \
    "$suite" "$root" ${HULLWRIGHT_DEBIAN_MIRROR:+"$HULLWRIGHT_DEBIAN_MIRROR"}
cd "$root"
(cd srv/debian && dpkg-scanpackages . >Packages 2>/dev/null)
echo 'deb [trusted=yes] file:/srv/debian ./' >etc/apt/sources.list
rm -f etc/apt/sources.list.d/*

if [[ -z $kernel ]]; then
    mkdir -p etc/cloud/cloud.cfg.d
    sh "$customise"
    rm -r etc/cloud etc/systemd/system-preset
fi
chroot . useradd --create-home --shell /bin/bash --password '*' admin
chroot . useradd --create-home --shell /bin/bash --password '*' guest
echo 'admin ALL=(ALL) NOPASSWD:ALL' >etc/sudoers.d/admin
mv "$root" "$image"
