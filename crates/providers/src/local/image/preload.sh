#!/bin/sh
# Usage: preload.sh SYSTEM [FILE COMMAND]...
# Feeds each file to its command inside the system, while containerd runs there.
# What that changes lands in ./upper and ./containerd. Needs namespaces of its own.
set -eu

mkdir upper work rootfs containerd
mount -t overlay overlay -o "lowerdir=$1,upperdir=upper,workdir=work" rootfs
shift
mkdir -p rootfs/var/lib/containerd
mount --bind containerd rootfs/var/lib/containerd
mount -t proc proc rootfs/proc
mount -t tmpfs tmpfs rootfs/run
mount -t tmpfs tmpfs rootfs/tmp

printf 'version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri"]\n' >rootfs/run/containerd.toml
export PATH=/usr/local/bin:/usr/sbin:/usr/bin TMPDIR=/tmp
chroot rootfs containerd --config /run/containerd.toml --log-level error &
containerd=$!
until [ -S rootfs/run/containerd/containerd.sock ]; do
    kill -0 "$containerd"
    sleep 0.1
done
while [ $# -gt 0 ]; do
    chroot rootfs bash -euo pipefail -c "$2" <"$1"
    shift 2
done
kill "$containerd"
wait "$containerd"
