#!/bin/bash
# Marks this host as a cluster's, and sets aside what a node's set-up overwrites. The caller sets `claim` and `account`.

claims=/var/lib/hullwright-host
exec 9>/run/hullwright.lock
flock 9
if [ -e "$claims/claim.json" ]; then
    # A run that was cut off may have got this far after all.
    [ "$(<"$claims/claim.json")" != "${claim:?}" ] || exit 0
    echo 'a cluster took this host a moment ago' >&2
    exit 1
fi
rm -rf "$claims"
install -d -m 700 "$claims"
cd "$claims" || exit

home=$(getent passwd "${account:?}" | cut -d: -f6)
printf '%s\n' /etc/containerd /etc/cni /opt/cni "$home/.kube/config" \
    /usr/local/bin/{kubelet,kubeadm,kubectl}{,.new} /etc/systemd/system/kubelet.service >overwritten
tar --create --file before.tar --absolute-names --ignore-failed-read --verbatim-files-from --files-from overwritten 2>/dev/null
echo "$home" >home
cp /proc/sys/net/ipv4/ip_forward forwarding
ls -d /etc/systemd/system/hullwright-* >units 2>/dev/null || true
ls /usr/lib/cni >plugins 2>/dev/null || true
# The program alone may be left from an earlier cluster of ours.
if [ -n "$(ls -A /var/lib/containerd 2>/dev/null)" ]; then : >had-containerd; fi
if systemctl is-enabled --quiet containerd.service 2>/dev/null; then : >ran-containerd; fi

printf '%s\n' "${claim:?}" >claim.new
sync ./*
mv claim.new claim.json
sync .
