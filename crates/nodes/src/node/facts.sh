#!/bin/bash
# Prints one `name value` line for each fact. Changes nothing.
# The caller has read components.sh, and sets `files` to the paths whose digests it wants.

fact() { printf '%s %s\n' "$1" "$2"; }
content() { [ ! -f "$2" ] || fact "$1" "$(tr -d '\n' <"$2")"; }
# Whether the nftables table $2 of the family $1 still has the rules that we last loaded.
is_as_loaded() { [ -s "/run/$2.loaded" ] && [ "$(nft list table "$1" "$2" 2>/dev/null)" = "$(<"/run/$2.loaded")" ]; }

# `--timestamp=unix` needs systemd 251.
fact booted "$(TZ=UTC systemctl show --property=UserspaceTimestamp --value)"
fact kubelet-started "$(TZ=UTC systemctl show --property=ExecMainStartTimestamp --value kubelet)"
# shellcheck disable=SC1091 # The machine's own file.
fact system "$(. /etc/os-release && echo "${ID:-linux} ${VERSION_ID:-}")"
[ -e /sys/fs/cgroup/cgroup.controllers ] || fact cgroup-v1 yes
fact architecture "$(dpkg --print-architecture)"
fact cores "$(nproc --all)"
fact memory-kib "$(awk '$1 == "MemTotal:" { print $2 }' /proc/meminfo)"
[ ! -e /run/systemd/container ] || fact container yes
if grep -Es '^nameserver' /etc/resolv.conf | grep -Eqv '[[:space:]](127\.|::1)'; then fact resolver yes; fi

if [ -d /run/cloud-init ] && [ ! -e /run/cloud-init/disabled ]; then
    fact first-boot running
    content first-boot /run/cloud-init/result.json
fi
if [ -x /usr/local/bin/kubelet ] && [ -x /usr/local/bin/kubeadm ] && [ -x /usr/local/bin/kubectl ]; then
    content artifacts /etc/hullwright/artifacts
fi
content record /etc/hullwright/node.json
content membership /etc/hullwright/membership
content version /etc/hullwright/version
content control-plane /etc/hullwright/control-plane
if command -v keepalived >/dev/null && command -v curl >/dev/null; then fact keepalived yes; fi

note_processes
for name in "${static_pods[@]:?}"; do
    if [ ! -e "${manifests:?}/$name.yaml" ]; then fact no-manifest "$name"; elif ! runs "$name"; then fact idle "$name"; fi
done
exited | while read -r words; do fact exited "$words"; done
manifest=/etc/kubernetes/manifests/kube-apiserver.yaml
[ ! -e $manifest ] || fact api-version "$(sed -n 's/^ *image: .*kube-apiserver:v//p' $manifest)"
[ ! -e $manifest ] || fact encryption-in-use "$(sed -n 's/^ *- --encryption-provider-config=//p' $manifest | tail -n 1)"

pki=/etc/kubernetes/pki
[ ! -e $pki/encryption.done ] || fact encrypted yes
if [ -e $pki/apiserver.crt ]; then
    cat $pki/{apiserver*,front-proxy-client,etcd/server,etcd/peer}.crt 2>/dev/null |
        openssl storeutl -noout -text -certs /dev/stdin | sed -n 's/^ *Not After *: /certificate-expires /p' || true
fi

for unit in containerd.service kubelet.service hullwright-network.service hullwright-endpoint.service; do
    [ ! -L "/run/systemd/units/invocation:$unit" ] || fact active "$unit"
    [ ! -e "/etc/hullwright/stale/$unit" ] || fact stale "$unit"
done
# The sha256sum of uutils stops at a file that is missing.
present=()
for file in "${files[@]:?}"; do [ ! -f "$file" ] || present+=("$file"); done
[ ${#present[@]} = 0 ] || sha256sum "${present[@]}" | sed 's/^/file /'
