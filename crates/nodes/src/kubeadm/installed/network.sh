#!/bin/sh
# Usage: network.sh [watch]
# Brings this node's forwarding, routes and API address in line with /etc/hullwright. Running it again disturbs no traffic.
set -eu

# Marks our routes, so that we remove no others.
protocol=104

routes() {
    [ -e /etc/hullwright/routes ] || return 0
    # With -force, a route that cannot be added does not keep the others from it.
    {
        ip route show proto $protocol | while read -r range _; do
            grep -q "^$range " /etc/hullwright/routes || echo "route delete $range proto $protocol"
        done
        sed "s/^\(.*\) \(.*\)/route replace \1 via \2 proto $protocol/" /etc/hullwright/routes
    } | ip -force -batch -
}

# The kernel drops a link's routes with its address, or when it goes down. Ours follow when the link's own is back.
if [ "${1:-}" = watch ]; then
    ip -4 monitor route | while read -r change; do
        case $change in
        Deleted* | broadcast* | *' dev cni0 '*) ;;
        *' scope link'*) routes || true ;;
        esac
    done
    exit 1
fi

[ -e /run/systemd/container ] || modprobe -a overlay br_netfilter
echo 1 >/proc/sys/net/ipv4/ip_forward
if [ -e /etc/hullwright/network.nft ]; then
    nft -f /etc/hullwright/network.nft
    nft list table ip hullwright >/run/hullwright.loaded
fi

# Pods on the host's network have copies of /etc/hosts mounted, so those are written in place.
if [ -e /etc/hullwright/api-address ]; then
    read -r address name </etc/hullwright/api-address
    for hosts in /etc/hosts $(grep -ls " $name\$" /var/lib/kubelet/pods/*/etc-hosts); do
        grep -qxF "$address $name" "$hosts" && continue
        others=$(grep -v " $name\$" "$hosts" || true)
        printf '%s\n%s %s\n' "$others" "$address" "$name" >"$hosts"
    done
fi

routes
