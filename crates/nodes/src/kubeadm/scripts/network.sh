#!/bin/bash
# The virtual IP and the firewall. `virtual_ip` is empty on a machine that never holds one.

# Fails unless the address can move to this machine. It goes before anything is written, as an endpoint cannot be
# changed. With `true`, the cluster does not have the address yet, so nothing may answer at it.
check_virtual_ip() {
    local route
    [ -n "${virtual_ip?}" ] || return 0
    if ! route=$(ip route get "$virtual_ip" 2>/dev/null) || [[ $route == *' via '* ]]; then
        fail "the endpoint $virtual_ip is not in the network of ${address:?}, so this machine cannot hold it as a virtual IP"
    fi
    "$1" || return 0
    timeout 0.5 bash -c ": </dev/tcp/$virtual_ip/22" 2>/dev/null || true
    [ -z "$(ip neighbour show "$virtual_ip" nud reachable)" ] ||
        fail "another machine has the address $virtual_ip; choose a free one as the endpoint"
}

# The unit does nothing before the machine has an API server.
start_virtual_ip() {
    [ -n "$virtual_ip" ] || return 0
    if_stale try-restart hullwright-endpoint.service
    systemctl enable --quiet --now hullwright-endpoint.service
}

# `kubeadm init` reaches its own API server through the virtual IP, which must come up once the manifests are there.
start_virtual_ip_with_api_server() {
    [ -n "$virtual_ip" ] || return 0
    (
        for _ in $(seq 6000); do
            [ ! -e /etc/kubernetes/manifests/kube-apiserver.yaml ] || break
            sleep 0.1
        done
        start_virtual_ip
    ) >/dev/null 2>&1 9>&- &
}

release_virtual_ip() {
    [ ! -e /etc/systemd/system/hullwright-endpoint.service ] || systemctl stop hullwright-endpoint.service
}

load_firewall() {
    systemctl enable --quiet hullwright-ports.service
    nft -f /etc/hullwright/ports.nft
    # The facts compare the table with this listing.
    nft list table inet hullwright-ports >/run/hullwright-ports.loaded
    if_stale start hullwright-ports.service
}

remove_firewall() {
    local unit=hullwright-ports.service
    [ ! -e /etc/systemd/system/$unit ] || systemctl disable --quiet --now $unit
    printf '%s\n' 'table inet hullwright-ports' 'delete table inet hullwright-ports' | nft -f -
    rm -f /etc/hullwright/ports.nft /etc/systemd/system/$unit /etc/hullwright/stale/$unit
    systemctl daemon-reload
}
