#!/bin/bash
# What is particular to Debian and Ubuntu.

needs() { command -v "$1" >/dev/null || fact lacks "$2"; }

# Only the packages that are lacking are named, because Debian's containerd would push out Docker's.
os_facts() {
    needs containerd containerd
    needs runc runc
    needs /usr/lib/cni/bridge containernetworking-plugins
    needs nft nftables
    needs ip iproute2
    needs openssl openssl
    needs update-ca-certificates ca-certificates
    if [ ! -e /run/systemd/container ]; then
        needs modprobe kmod
        # Without its tools, containerd starts no container on a kernel that has AppArmor.
        if grep -qs Y /sys/module/apparmor/parameters/enabled; then needs apparmor_parser apparmor; fi
    fi
    # With systemd-resolved, kubeadm gives pods the name servers behind it.
    local file word server
    for file in /etc/resolv.conf /run/systemd/resolve/resolv.conf; do
        while read -r word server _ || [ -n "$word" ]; do
            [[ $word != nameserver || $server =~ ^(127\.|::1|$) ]] || fact resolver "$server"
        done < <(cat $file 2>/dev/null)
    done
}

unattended() { DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 "$@"; }
apt_get() { unattended apt-get -q -o Acquire::Retries=3 -o DPkg::Lock::Timeout=600 -o Dpkg::Options::=--force-confold "$@"; }

# `update` does not wait for its lock, which the daily upgrade takes soon after a boot.
fetch_package_lists() {
    local pause
    for pause in 2 10 30; do
        ! apt_get update "$@" || return 0
        sleep $pause
    done
    apt_get update "$@"
}

install_packages() {
    begin_change
    fetch_package_lists || true
    apt_get install -y --no-remove --no-install-recommends "$@"
}

# A new kernel is a new package. Nothing is removed, and held packages stay.
update_packages() {
    local log=/var/log/hullwright-update.log
    begin_change
    # The output goes to a file, so that dpkg runs to its end even if hullwright does not.
    {
        unattended dpkg --configure --pending --force-confold || true
        # By default, a mirror that does not answer is only a warning.
        fetch_package_lists -o APT::Update::Error-Mode=any && apt_get upgrade -y --with-new-pkgs --no-remove
    } >$log 2>&1 || fail "$(tail -n 12 $log)" "all of it is in $log"
    if [ -e /run/reboot-required ] || has_new_kernel; then fact needs-reboot yes; fi
}

# Without unattended-upgrades, Debian's kernels do not write reboot-required. Versions cannot be compared across flavours.
has_new_kernel() {
    local booted
    booted=$(awk '$1 == "btime" { print $2 }' /proc/stat)
    [ ! -e /run/systemd/container ] && [ -n "$(find /boot -maxdepth 1 -name 'vmlinu[xz]-*' -newerct "@$booted")" ]
}

copy_cni_plugins() { bash -eu /etc/hullwright/cni.sh; }

# Makes containerd's own files from our list. Other files in their folder are the user's, or an add-on's.
write_registry_mirrors() {
    local mark='# Written by hullwright.' registry url whole
    { grep -lsxF "$mark" /etc/containerd/certs.d/*/hosts.toml || true; } | xargs -r -d '\n' rm
    while read -r registry url; do
        # containerd adds /v2 to a path, unless it is told that the path is whole.
        whole=false
        [[ $url != */v2/?* ]] || whole=true
        mkdir -p "/etc/containerd/certs.d/$registry"
        printf '%s\n' "$mark" "[host.\"${url%/}\"]" 'capabilities = ["pull", "resolve"]' "override_path = $whole" \
            >"/etc/containerd/certs.d/$registry/hosts.toml"
    done </etc/hullwright/mirrors
}

# The repairs that the two functions above would make.
os_drift() {
    local registry
    [ -e /opt/cni/bin/bridge ] || fact drift 'copy the CNI plugins'
    [ ! -e /etc/hullwright/mirrors ] || while read -r registry _; do
        [ -e "/etc/containerd/certs.d/$registry/hosts.toml" ] || fact drift "write the mirror of $registry"
    done </etc/hullwright/mirrors
}

# Pulls the image $1, unless it is here, as containerd would: through its mirrors and its proxy.
pull_image() (
    ! ctr --namespace k8s.io images list --quiet | grep -Fx "$1" >/dev/null || exit 0
    while IFS= read -r -d '' variable; do
        [[ ${variable,,} != *_proxy=* ]] || export "${variable?}"
    done <"/proc/$(systemctl show --property=MainPID --value containerd)/environ"
    ctr --namespace k8s.io images pull --hosts-dir /etc/containerd/certs.d "$1" >/dev/null
)
