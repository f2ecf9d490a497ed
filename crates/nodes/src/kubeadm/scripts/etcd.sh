#!/bin/bash
# etcd's own tools, run from its image, and backups.

# Where snapshots pass through.
snapshots=/etc/hullwright/snapshot
etcd_pki=/etc/kubernetes/pki/etcd

api_flag() { sed -n "s/^ *- --$1=//p" /etc/kubernetes/manifests/kube-apiserver.yaml | tail -n 1; }

# Goes before the next three functions. An external etcd is reached as the API server reaches it, with the host's own tools.
use_running_etcd() {
    local servers server
    install -d -m 700 $snapshots
    if [ ! -e /etc/hullwright/external-etcd ]; then
        etcd_image=$(sed -n 's/^ *image: //p' /etc/kubernetes/manifests/etcd.yaml)
        etcd_login=(--endpoints https://127.0.0.1:2379 --cacert "$etcd_pki/ca.crt"
            --cert "$etcd_pki/healthcheck-client.crt" --key "$etcd_pki/healthcheck-client.key")
        return
    fi
    etcd_image=
    IFS=, read -ra servers <<<"$(api_flag etcd-servers)"
    for server in "${servers[@]}"; do
        etcd_login=(--endpoints "$server" --cacert "$(api_flag etcd-cafile)"
            --cert "$(api_flag etcd-certfile)" --key "$(api_flag etcd-keyfile)")
        ! etcdctl endpoint health &>/dev/null || break
    done
}

in_etcd() {
    if [ -z "$etcd_image" ]; then
        command "$@"
        return
    fi
    ctr --namespace k8s.io run --rm --net-host --cgroup '' --mount "type=bind,src=$etcd_pki,dst=$etcd_pki,options=rbind:ro" \
        --mount "type=bind,src=$snapshots,dst=$snapshots,options=rbind:rw" "$etcd_image" "hullwright-$$-$RANDOM" "$@"
}

etcdctl() { in_etcd etcdctl "${etcd_login[@]}" "$@"; }

restore_snapshot() {
    # The official images of etcd 3.5 lack etcdutl, and the etcdctl of 3.6 no longer restores.
    local program=etcdutl
    in_etcd etcdutl version &>/dev/null || program=etcdctl
    rm -rf $snapshots/data
    # The jump in revisions makes every watcher of the old cluster list again.
    in_etcd $program snapshot restore "$@" --data-dir $snapshots/data --bump-revision 1000000000 --mark-compacted
}

list_etcd_members() {
    use_running_etcd
    etcdctl member list --write-out json
    etcdctl endpoint health --cluster --write-out json 2>/dev/null || true
}

compact_and_defragment() {
    local revision
    revision=$(etcdctl get none --write-out fields | sed -n 's/^"Revision" : //p') &&
        etcdctl compact --command-timeout 5m --physical "$revision" && etcdctl defrag --command-timeout 5m
}

compact_etcd() {
    begin_change
    use_running_etcd
    rm -rf /etc/kubernetes/tmp/kubeadm-backup-etcd-*
    logged repeat compact_and_defragment
}

discard_snapshots_on_exit() { trap 'rm -rf "${snapshots:?}"/*' EXIT; }

named_files=/etc/kubernetes/pki/named-files.tar

api_pod() { kubectl patch --local --filename /etc/kubernetes/manifests/kube-apiserver.yaml --type merge --patch {} -o "jsonpath=$1"; }

# The file on the host that the API server reads as its EncryptionConfiguration, if any.
print_encryption_file() {
    local file mount name part
    file=$(api_flag encryption-provider-config)
    [ -n "$file" ] || return 0
    # The innermost mount comes first.
    while IFS='|' read -r name mount part; do
        [[ $file/ == "${mount%/}"/* ]] || continue
        echo "$(api_pod "{.spec.volumes[?(@.name==\"$name\")].hostPath.path}")${part:+/$part}${file#"${mount%/}"}"
        return
    done < <(api_pod '{range .spec.containers[0].volumeMounts[*]}{.name}|{.mountPath}|{.subPath}{"\n"}{end}' | sort -r -t '|' -k 2,2)
    echo "$file"
}

# Nobody has told us where an adopted control plane's own files come from: those below /etc that its manifests name,
# and wherever it lies, the one without which its Secrets cannot be read.
pack_named_files() {
    local paths key kubeadms='^/etc/(ssl|pki|ca-certificates)(/|$)|^/etc/kubernetes(/pki|/ssl)?/?$|/(controller-manager|scheduler)\.conf$'
    kubeadms+='|/(ca|sa|apiserver(-(etcd|kubelet)-client)?|front-proxy-(ca|client))\.(crt|key|pub)$'
    grep -qs '"adopted":' /etc/hullwright/node.json || return 0
    mapfile -t paths < <(sed -nE 's#^ *(- --[a-z-]+=|path: )(/etc/[^ ,]+)$#\2#p' \
        /etc/kubernetes/manifests/kube-{apiserver,controller-manager,scheduler}.yaml | grep -vE "$kubeadms")
    key=$(print_encryption_file)
    [ -z "$key" ] || [ -f "$key" ] || fail "cannot find the API server's EncryptionConfiguration: $key is no file"
    [ -z "$key" ] || paths+=("$key")
    { [ ${#paths[@]} = 0 ] || find -L "${paths[@]}" -type f -size -1025k -print0 2>/dev/null || true; } | sort -zu |
        stage $named_files 600 tar --create --absolute-names --dereference --null --files-from -
    mv $named_files.new $named_files
}

# Sets `shared_keys` to the arguments for tar that name the keys which this control plane shares with the others.
find_shared_keys() {
    local key
    pack_named_files
    read -ra shared_keys <<<"-C /etc/kubernetes ${required_keys:?}"
    [ -e /etc/hullwright/external-etcd ] || shared_keys+=(pki/etcd/ca.{crt,key})
    for key in ${optional_keys:?}; do [ ! -e "/etc/kubernetes/$key" ] || shared_keys+=("$key"); done
}

print_shared_keys() {
    find_shared_keys
    tar -cf - "${shared_keys[@]}" | base64 -w0
}

# Prints a backup as a tar file, with $1 as its description.
take_backup() {
    local said
    begin_change
    use_running_etcd
    discard_snapshots_on_exit
    write_file $snapshots/backup.json 600 "$1"
    # A member that is cut off from the others would give an old snapshot.
    etcdctl endpoint health >&2
    etcdctl snapshot save $snapshots/etcd.db >&2
    # Only what restores is a backup.
    said=$(restore_snapshot $snapshots/etcd.db 2>&1) || fail "it does not restore: ${said##*$'\n'}"
    find_shared_keys
    tar -cf - -C $snapshots backup.json "${shared_keys[@]}" -C $snapshots etcd.db
}

# Unpacks the files $@ of the backup on standard input.
receive_backup() {
    begin_change
    discard_snapshots_on_exit
    rm -rf "${snapshots:?}"/*
    install -d -m 700 $snapshots
    tar -xf - -C $snapshots "$@"
    trap - EXIT
}

# Puts those files in place for `kubeadm init`.
restore_backup() {
    local peer=https://${address:?}:2380
    mkdir -p $etcd_pki /var/lib/etcd
    cp -a $snapshots/pki /etc/kubernetes/
    etcd_image=$(kubeadm config images list --config "${kubeadm_yaml:?}" | grep /etcd:)
    pull_kubernetes_images
    logged restore_snapshot $snapshots/etcd.db --name "${node_name:?}" --initial-cluster "$node_name=$peer" \
        --initial-advertise-peer-urls "$peer"
    chmod 700 /var/lib/etcd
    mv $snapshots/data/member /var/lib/etcd/
}

print_backup_key() { [ ! -e "$1" ] || cat "$1"; }

# Usage: keep_backup_key PATH KEY
keep_backup_key() {
    [ ! -e "$1" ] || return 0
    write_file "$1" 600 "$2"
    sync "$1"
}
