#!/bin/bash
# Giving a control plane new settings and certificates, and its old ones back if it does not come up with them.

before=/etc/hullwright/before
patches=/run/hullwright-patches
components=(kube-apiserver kube-controller-manager kube-scheduler)

containers() { ctr containers list --quiet "labels.\"io.kubernetes.container.name\"==$1"; }
running() { ctr tasks list | awk '$3 == "RUNNING" { print $1 }' | grep -Fx -f <(containers "$1"); }
listens() { grep -qs ":$(printf %04X "$1") [0:]* 0A " /proc/net/tcp{,6}; }

note_what_runs() {
    old=$(for component in "${components[@]}"; do containers "$component"; done)
    logs=$(compgen -G '/var/log/pods/kube-system_*/*/*.log' || echo none)
}

# The logs of the containers of $1 that have started since. Its forerunner may run on beside them, and write its own.
new_logs() { compgen -G "/var/log/pods/kube-system_$1-*/$1/*.log" | grep -vFx -f <(echo "$logs") || true; }

# Prints `NAME WORDS` for the first component that has refused a flag.
flag_error() {
    local name log words
    for name in "${static_pods[@]:?}"; do
        for log in $(new_logs "$name"); do
            words=$(final_words_of "$log")
            [[ ! $words =~ ${refused_flag:?} ]] || { echo "$name $words" && return; }
        done
    done
}

# Prints the first component that has not come back.
unready_component() {
    for component in "${components[@]}"; do
        if ! id=$(running "$component") || grep -qFx -f <(echo "$id") <<<"$old"; then
            echo "$component"
            return
        fi
    done
    listens 10257 || { echo kube-controller-manager && return; }
    listens 10259 || { echo kube-scheduler && return; }
    is_ready --server "https://${address:?}:6443" &>/dev/null || echo kube-apiserver
}

# Prints `NAME WORDS` for the component that does not come back with the `new` settings, or the `old`.
await() {
    local until=$((SECONDS + 240)) late refused
    while late=$(unready_component) && [ -n "$late" ]; do
        # Without the kubelet, which `featureGates` reach too, no manifest takes effect.
        refused=$(exited | grep '^kubelet ' || true)
        [ -n "$refused" ] || [ "$1" = old ] || refused=$(flag_error)
        [ -z "$refused" ] || { echo "$refused" && return; }
        # A component that keeps ending will not get better by waiting.
        if [ $SECONDS -ge $until ] || [[ $(new_logs "$late") == *"/$late/2.log"* ]]; then
            echo -n "$late "
            new_logs "$late" | xargs -r cut -d ' ' -f 4- | grep -E '^(Error|E[0-9]{4}|F[0-9]{4})' | tail -n 3 || true
            return
        fi
        sleep 1
    done
}

write_certificates_and_manifests() {
    # kubeadm renews a certificate with the names that it has, so this one is made anew.
    rm -f /etc/kubernetes/pki/apiserver.{crt,key} &&
        init_phase certs apiserver &&
        kubeadm certs renew all --config "${kubeadm_yaml:?}" &&
        { ! has_etcd_data || init_phase etcd local; } &&
        kubeadm init phase control-plane all --config $patches.yaml
}

# The components read their certificates once, so their pods must differ even if their settings do not.
write_patches() {
    mkdir -p $patches
    (umask 077 && sed "s|\"kind\": \"InitConfiguration\",|& \"patches\": {\"directory\": \"$patches\"},|" "$kubeadm_yaml" >$patches.yaml)
    for component in "${components[@]}"; do
        echo "{\"metadata\": {\"annotations\": {\"hullwright/configured\": \"$(date -u +%FT%TZ)\"}}}" >"$patches/$component.json"
    done
}

roll_back() { cp -a $before/. /etc/kubernetes/ && rm -r $before; }

# With `false`, the cluster is down, and this control plane cannot come up before the others do.
apply_settings() {
    local record=/etc/hullwright/control-plane late
    export CONTAINERD_NAMESPACE=k8s.io
    begin_change
    write_kubeadm_config
    prepare_encryption
    # Until the end it has settings that nobody knows, so an interrupted run leaves this step to be done.
    had=$(cat $record 2>/dev/null || true)
    rm -f $record
    trap '[ -d $before ] || [ -e /etc/hullwright/control-plane ] || printf %s "$had" >/etc/hullwright/control-plane' EXIT

    note_what_runs
    # One that is there already is from an interrupted run, and holds the last that worked.
    [ -d $before ] || { rm -rf $before.new && cp -a /etc/kubernetes $before.new && mv $before.new $before; }
    write_patches
    if ! write_certificates_and_manifests >"${kubeadm_log:?}" 2>&1; then
        roll_back
        fail "$(tail -n 3 "$kubeadm_log")"
    fi
    if "$1" && late=$(await new) && [ -n "$late" ]; then
        note_what_runs
        roll_back
        await old >/dev/null
        [[ $late != 'kubelet '* ]] || fail "kubelet has exited: ${late#* }"
        fail "${late%% *} did not come up with the new settings, and has its old ones back" "${late#* }"
    fi
    rm -r $before
    had=unknown
}

reconfigure() {
    apply_settings true
    await_api_server "$address"
    # Joins and upgrades take the settings from the cluster.
    logged repeat init_phase upload-config kubeadm --kubeconfig /etc/kubernetes/admin.conf
    share_kubeconfig
    record_settings "${settings_digest:?}"
}
