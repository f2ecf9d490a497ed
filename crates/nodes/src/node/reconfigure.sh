#!/bin/bash
# Gives a control plane the settings of kubeadm.yaml and new certificates, and puts the old ones back if it does not
# come up with them. The caller has read components.sh, and sets `address`, and `verify` to `no` where the control plane
# is down already.

config=/etc/hullwright/kubeadm.yaml
before=/etc/hullwright/before
export CONTAINERD_NAMESPACE=k8s.io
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
refusal() {
    local name log words
    for name in "${static_pods[@]:?}"; do
        for log in $(new_logs "$name"); do
            words=$(final_words_of "$log")
            [[ ! $words =~ ${refused_flag:?} ]] || { echo "$name $words" && return; }
        done
    done
}

# Prints the first component that has not come back.
laggard() {
    for component in "${components[@]}"; do
        if ! id=$(running "$component") || grep -qFx -f <(echo "$id") <<<"$old"; then
            echo "$component"
            return
        fi
    done
    listens 10257 || { echo kube-controller-manager && return; }
    listens 10259 || { echo kube-scheduler && return; }
    kubectl --kubeconfig /etc/kubernetes/admin.conf --server "https://${address:?}:6443" --request-timeout 5s \
        get --raw /readyz >/dev/null 2>&1 || echo kube-apiserver
}

# Prints `NAME WORDS` for the component that does not come back with the `new` settings, or the `old`.
await() {
    local until=$((SECONDS + 240)) late refused
    while late=$(laggard) && [ -n "$late" ]; do
        # Without the kubelet, which `featureGates` reach too, no manifest takes effect.
        refused=$(exited | grep '^kubelet ' || true)
        [ -n "$refused" ] || [ "$1" = old ] || refused=$(refusal)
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

change() {
    # kubeadm renews a certificate with the names that it has, so this one is made anew.
    rm -f /etc/kubernetes/pki/apiserver.{crt,key} &&
        kubeadm init phase certs apiserver --config $config &&
        kubeadm certs renew all --config $config &&
        { ! has_etcd_data || kubeadm init phase etcd local --config $config; } &&
        kubeadm init phase control-plane all --config "$patches.yaml"
}

put_back() { cp -a $before/. /etc/kubernetes/ && rm -r $before; }

note_what_runs
# One that is there already is from a run that was cut off, and holds the last that worked.
[ -d $before ] || { rm -rf $before.new && cp -a /etc/kubernetes $before.new && mv $before.new $before; }

# The components read their certificates once, so their pods must differ even if their settings do not.
patches=/run/hullwright-patches
mkdir -p $patches
(umask 077 && sed "s|\"kind\": \"InitConfiguration\",|& \"patches\": {\"directory\": \"$patches\"},|" $config >$patches.yaml)
for component in "${components[@]}"; do
    echo "{\"metadata\": {\"annotations\": {\"hullwright/configured\": \"$(date -u +%FT%TZ)\"}}}" >"$patches/$component.json"
done

if ! change >/var/log/hullwright-kubeadm.log 2>&1; then
    put_back
    tail -n 3 /var/log/hullwright-kubeadm.log >&2
    exit 1
fi
if [ "${verify:?}" = yes ] && late=$(await new) && [ -n "$late" ]; then
    note_what_runs
    put_back
    await old >/dev/null
    [[ $late != 'kubelet '* ]] || { echo "kubelet has exited: ${late#* }" >&2 && exit 1; }
    printf '%s did not come up with the new settings, and has its old ones back\n%s\n' "${late%% *}" "${late#* }" >&2
    exit 1
fi
rm -r $before
