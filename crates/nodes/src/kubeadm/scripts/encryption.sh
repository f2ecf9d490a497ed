#!/bin/bash
# Functions for the API server's EncryptionConfiguration. Its first provider writes, and all of them read.

encryption=/etc/kubernetes/pki/encryption.yaml
# Says that etcd holds no Secret in the clear. Like the key, it passes to new control planes and into backups.
encryption_done=/etc/kubernetes/pki/encryption.done
api_manifest=/etc/kubernetes/manifests/kube-apiserver.yaml
in_the_clear='      - identity: {}'

replace_encryption() {
    mkdir -p "${encryption%/*}"
    (umask 077 && cat >$encryption.new)
    sync $encryption.new
    mv $encryption.new $encryption
    sync "${encryption%/*}"
}

is_in_use() { grep -qsxE -- " *- --encryption-provider-config=$encryption" $api_manifest; }
key() { sed -n 's/.* secret: "\(.*\)".*/\1/p' $encryption; }

# Takes the key's 32 bytes as input. The API server can then read with it, and still writes in the clear.
add_key() {
    local key
    key=$(base64)
    [ ${#key} = 44 ]
    printf '%s\n' 'apiVersion: apiserver.config.k8s.io/v1' 'kind: EncryptionConfiguration' 'resources:' \
        '  - resources: [secrets]' '    providers:' "$in_the_clear" \
        "      - secretbox: {keys: [{name: hullwright, secret: \"$key\"}]}" | replace_encryption
}

# The control planes of a cluster that has no key yet each work out the same one, whichever of them are down meanwhile.
ensure_key() {
    [ ! -e $encryption ] || return 0
    ! is_in_use || fail "$encryption is missing; copy it from another control plane, or from a backup"
    local shared
    shared=$(</etc/kubernetes/pki/sa.key)
    printf '%s\n' 'Secrets in etcd' "$shared" | sha256sum | cut -c -64 | tr a-f A-F | basenc --base16 --decode | add_key
}

write_with_key() {
    local others
    others=$(grep -vxF "$in_the_clear" $encryption)
    printf '%s\n' "$others" "$in_the_clear" | replace_encryption
}

# The user's own configuration, in the file $1, may take the place of ours only if it still reads what ours wrote.
require_key_in() {
    if is_in_use && ! grep -qsF -f <(key) "$1"; then
        fail "Secrets are encrypted with the key in $encryption; add its provider to your own configuration"
    fi
}

# Goes before kubeadm gives a control plane the cluster's settings, which another may have changed.
ensure_our_key() { "${has_own_encryption:?}" || ensure_key; }

# Goes before a control plane of a cluster that exists is given the project's settings.
prepare_encryption() {
    ensure_our_key
    "$has_own_encryption" || return 0
    require_key_in "${own_encryption?}"
    rm -f $encryption_done
}

# For the first control plane. With `true`, it is restored from a backup, which may bring a key and unencrypted Secrets.
create_first_key() {
    ! "$has_own_encryption" || return 0
    [ -e $encryption ] || head -c 32 /dev/urandom | add_key
    write_with_key
    "$1" || finish_encryption
}

finish_encryption() { : >$encryption_done; }

# Prints a digest of the salt $1 and the key that the API server runs with.
digest_key() {
    grep -qszxF -f <(echo "--encryption-provider-config=$encryption") /proc/[0-9]*/cmdline ||
        fail 'its API server does not run with the key for Secrets'
    { echo "$1" && key; } | sha256sum
}

# Sets `secrets` to where etcd keeps them.
find_secrets() {
    local prefix
    use_running_etcd
    prefix=$(sed -n 's/^ *- --etcd-prefix=//p' $api_manifest | tail -n 1)
    prefix=${prefix:-/registry} prefix=/${prefix#/} secrets=${prefix%/}/secrets/
}

own_kubectl() { admin_kubectl --server "https://${address:?}:6443" --request-timeout 10s -n kube-system "$@"; }
delete_probe() { own_kubectl delete secret "$probe" --ignore-not-found --wait=false >/dev/null; }
encrypts_probe() {
    delete_probe && own_kubectl create secret generic "$probe" >/dev/null &&
        etcdctl get "${secrets}kube-system/$probe" --write-out fields | grep '^"Value" : "k8s:enc:' >/dev/null && delete_probe
}

# Makes the API server at `address` write with the key, and waits until a Secret that it stores shows that.
start_encrypting() {
    local probe=hullwright-probe-$address
    begin_change
    find_secrets
    write_with_key
    # The API server reads the file once a minute.
    ! retry 240 5 captured encrypts_probe || return 0
    delete_probe || true
    fail "its API server does not encrypt Secrets: ${said?}"
}

# Prints their names. No value leaves the machine.
list_unencrypted_secrets() {
    find_secrets
    etcdctl get --command-timeout 5m --prefix "$secrets" --write-out fields | awk -F '"' -v secrets="$secrets" '
        $2 == "Key" { name = substr($4, length(secrets) + 1) }
        $2 == "Value" && $4 !~ /^k8s:enc:/ { print name }
        $2 == "Count" { is_whole = 1 }
        END { exit !is_whole }'
}
