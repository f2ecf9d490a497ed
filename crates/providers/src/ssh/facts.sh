#!/bin/bash
# Prints one `name value` line for each thing that decides whether this host can be a node. Changes nothing.

preflight_facts() {
    fact clock "$(date +%s)"
    system_facts
    fact identity "$(cat /etc/machine-id /proc/sys/kernel/random/boot_id 2>/dev/null | tr -d '\n' || true)"
    fact addresses "$(hostname -I 2>/dev/null || true)"
    fact free-kib "$(df --output=avail -k /var/lib | tail -n 1 | tr -d ' ')"
    [ ! -d /run/systemd/system ] || fact systemd yes
    awk '$4 == "0A" { sub(/.*:/, "", $2); print "listening", $2 }' /proc/net/tcp*

    awk 'NR > 1 { print "route", $2, $8, $3 }' /proc/net/route

    if grep -qsw memory /sys/fs/cgroup/cgroup.controllers || [ -d /sys/fs/cgroup/memory ]; then fact memory-cgroup yes; fi
    for module in overlay br_netfilter nf_tables; do
        [ -d "/sys/module/$module" ] || grep -qs "/$module\.ko" "/lib/modules/$(uname -r)"/modules.{dep,builtin} ||
            fact lacks-module "$module"
    done
    if systemctl is-active --quiet docker.service 2>/dev/null; then fact docker yes; fi

    # A reset empties these folders, so nothing of anybody else's may be in them.
    for folder in /etc/kubernetes /var/lib/kubelet /var/lib/etcd /etc/cni/net.d /etc/hullwright \
        /var/lib/rancher/k3s /var/lib/rancher/rke2 /var/lib/k0s /var/snap/microk8s \
        /usr/lib/systemd/system/kubelet.service.d /etc/systemd/system/kubelet.service.d; do
        [ -z "$(find "$folder/" -type f ! -name '*podman*' ! -name '*.lock' -print -quit 2>/dev/null)" ] || fact cluster-files "$folder"
    done

    for file in claim roster; do file_fact $file /var/lib/hullwright-host/$file.json; done
    # Its keywords are in lower case before OpenSSH 10.4, and in mixed case since.
    { sshd -T 2>/dev/null || true; } | while read -r setting file; do
        if [ "${setting,,}" = hostkey ] && key=$(ssh-keygen -y -f "$file" 2>/dev/null); then fact host-key "$key"; fi
    done
}
