#!/bin/bash
# The part of a node's set-up that is not a file of ours. The caller sets `account` and `home`.

bash -eu /etc/hullwright/cni.sh

# sshd reads this second file too, so the keys that cloud-init put in the first stay untouched.
keys=${home:?}/.ssh/authorized_keys2
if [ ! -e "$keys" ]; then
    [ -d "$home/.ssh" ] || install -d -m 700 -o "${account:?}" "$home/.ssh"
    ln -sfn /etc/hullwright/authorized-keys "$keys"
elif [ -s /etc/hullwright/authorized-keys ] && [ "$(readlink "$keys")" != /etc/hullwright/authorized-keys ]; then
    echo "ssh.authorizedKeys would replace $keys; move its keys to authorized_keys, and delete it" >&2
    exit 1
fi

# Other files in this folder are the user's, or an add-on's.
mark='# Written by hullwright.'
{ grep -lsxF "$mark" /etc/containerd/certs.d/*/hosts.toml || true; } | xargs -r -d '\n' rm
while read -r registry url; do
    # containerd adds /v2 to a path, unless it is told that the path is whole.
    whole=false
    [[ $url != */v2/?* ]] || whole=true
    mkdir -p "/etc/containerd/certs.d/$registry"
    printf '%s\n' "$mark" "[host.\"${url%/}\"]" 'capabilities = ["pull", "resolve"]' "override_path = $whole" \
        >"/etc/containerd/certs.d/$registry/hosts.toml"
done </etc/hullwright/mirrors

# systemd reads a unit that is new to it by itself, which is far quicker than reading all again.
if [ -L /etc/systemd/system/multi-user.target.wants/hullwright-network.service ] ||
    [ -L /run/systemd/units/invocation:containerd.service ]; then
    systemctl daemon-reload
fi
systemctl enable --quiet --no-reload containerd.service kubelet.service hullwright-network.service hullwright-cni.path
