#!/bin/bash
# Functions for the API server's EncryptionConfiguration. Its first provider writes, and all of them read.

encryption=/etc/kubernetes/pki/encryption.yaml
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
    if is_in_use; then
        echo "$encryption is missing; copy it from another control plane, or from a backup" >&2
        exit 1
    fi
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
        echo "Secrets are encrypted with the key in $encryption; add its provider to your own configuration" >&2
        exit 1
    fi
}
