#!/bin/bash
# Prints one `name value` line for each thing that decides whether this host can be a node. Changes nothing.

say() { printf '%s %s\n' "$1" "$2"; }
claims=/var/lib/hullwright-host

say clock "$(date +%s)"
# shellcheck disable=SC1091 # The host's own file.
say system "$(. /etc/os-release && echo "${ID:-linux} ${VERSION_ID:-}")"
say processor "$(dpkg --print-architecture 2>/dev/null || uname -m)"
say identity "$(cat /etc/machine-id /proc/sys/kernel/random/boot_id 2>/dev/null | tr -d '\n' || true)"
say connection "${SSH_CONNECTION:-}"
say addresses "$(hostname -I 2>/dev/null || true)"
say cores "$(nproc --all)"
say memory-kib "$(awk '$1 == "MemTotal:" { print $2 }' /proc/meminfo)"
say free-kib "$(df --output=avail -k /var/lib | tail -n 1 | tr -d ' ')"
[ ! -d /run/systemd/system ] || say systemd yes
[ ! -e /run/systemd/container ] || say container yes
if version=$(containerd --version 2>/dev/null); then say containerd "$version"; fi
[ -e /sys/fs/cgroup/cgroup.controllers ] || say cgroup-v1 yes
awk '$4 == "0A" { sub(/.*:/, "", $2); print "listening", $2 }' /proc/net/tcp*

if grep -qsw memory /sys/fs/cgroup/cgroup.controllers || [ -d /sys/fs/cgroup/memory ]; then say memory-cgroup yes; fi
for module in overlay br_netfilter nf_tables; do
    [ -d "/sys/module/$module" ] || grep -qs "/$module\.ko" "/lib/modules/$(uname -r)"/modules.{dep,builtin} ||
        say lacks-module "$module"
done
if systemctl is-active --quiet docker.service 2>/dev/null; then say docker yes; fi

# A reset empties these folders, so nothing of anybody else's may be in them.
for folder in /etc/kubernetes /var/lib/kubelet /var/lib/etcd /etc/cni/net.d /etc/hullwright \
    /var/lib/rancher/k3s /var/lib/rancher/rke2 /var/lib/k0s /var/snap/microk8s \
    /usr/lib/systemd/system/kubelet.service.d /etc/systemd/system/kubelet.service.d; do
    [ -z "$(find "$folder/" -type f ! -name '*podman*' ! -name '*.lock' -print -quit 2>/dev/null)" ] || say cluster-files "$folder"
done

for file in claim roster; do
    [ ! -f "$claims/$file.json" ] || say "$file" "$(tr -d '\n' <"$claims/$file.json")"
done
# Its keywords are in lower case before OpenSSH 10.4, and in mixed case since.
{ sshd -T 2>/dev/null || true; } | while read -r setting file; do
    if [ "${setting,,}" = hostkey ] && key=$(ssh-keygen -y -f "$file" 2>/dev/null); then say host-key "$key"; fi
done
