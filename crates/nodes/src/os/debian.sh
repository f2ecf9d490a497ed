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
    local file
    for file in /etc/resolv.conf /run/systemd/resolve/resolv.conf; do
        if grep -Es '^nameserver' $file | grep -Eqv '[[:space:]](127\.|::1)'; then fact resolver yes; fi
    done
}

install_packages() {
    local pause apt=(apt-get -q -o Acquire::Retries=3 -o DPkg::Lock::Timeout=600 -o Dpkg::Options::=--force-confold)
    begin_change
    export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
    # `update` does not wait for its lock, which the daily upgrade takes soon after a boot.
    for pause in 2 10 30 0; do
        ! "${apt[@]}" update || break
        sleep $pause
    done
    "${apt[@]}" install -y --no-remove --no-install-recommends "$@"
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
