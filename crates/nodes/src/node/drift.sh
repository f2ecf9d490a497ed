#!/bin/bash
# Lines of the facts script that compare what is in force with our files. Each `drift` is a repair, in the plan's words.

own=/etc/hullwright
if [ -e $own/network.sh ]; then
    [ "$(</proc/sys/net/ipv4/ip_forward)" = 1 ] || fact drift 'turn net.ipv4.ip_forward on'
    [ -e /run/systemd/container ] || [ -d /proc/sys/net/bridge ] || fact drift 'load br_netfilter'
    if [ -e $own/network.nft ] && ! is_as_loaded ip hullwright; then fact drift 'load the nftables table hullwright'; fi
    if [ -e $own/api-address ] && ! grep -qxFf $own/api-address /etc/hosts; then fact drift 'name the API server in /etc/hosts'; fi
    if [ -e $own/routes ]; then
        routes=$({ ip route show proto 104 2>/dev/null || true; } | cut -d ' ' -f 1,3)
        while read -r range node; do
            [[ $'\n'$routes$'\n' == *$'\n'"$range $node"$'\n'* ]] || fact drift "restore the route to $range"
        done <$own/routes
    fi
    for unit in containerd.service kubelet.service hullwright-network.service hullwright-cni.path; do
        [ -L /etc/systemd/system/multi-user.target.wants/$unit ] || fact drift "enable $unit"
    done
    [ -e /opt/cni/bin/bridge ] || fact drift 'copy the CNI plugins'
    [ ! -e $own/mirrors ] || while read -r registry _; do
        [ -e "/etc/containerd/certs.d/$registry/hosts.toml" ] || fact drift "write the mirror of $registry"
    done <$own/mirrors
fi
