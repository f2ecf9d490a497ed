#!/bin/bash
# Rebooting a node.

# The reboot clears /run.
owe_reboot() { : >/run/hullwright-owes-reboot; }

pod_tasks() { timeout 20 ctr --namespace k8s.io tasks "$@"; }

# Usage: end_containers SECONDS FILTER
# Asks the pods' containers that match to end, and waits that long for them.
end_containers() {
    local ids id until=$((SECONDS + $1))
    ids=$(timeout 20 ctr --namespace k8s.io containers list --quiet "labels.\"io.cri-containerd.kind\"==container,$2")
    [ -n "$ids" ] || return 0
    for id in $(pod_tasks list --quiet | grep -Fx "$ids"); do pod_tasks kill --signal TERM "$id"; done
    while [ $SECONDS -lt $until ] && pod_tasks list --quiet | grep -Fx "$ids"; do sleep 0.5; done
}

# Left to systemd, pods end in no order, and any that ignores SIGTERM holds the shutdown up for 90 seconds, twice.
stop_pods() {
    local id
    systemctl stop kubelet.service
    end_containers 30 'labels."io.kubernetes.container.name"!=etcd'
    # The API server has needed it to leave the Service `kubernetes`. A leader now hands over.
    end_containers 15 'labels."io.kubernetes.container.name"==etcd'
    for id in $(pod_tasks list --quiet); do pod_tasks kill --signal KILL "$id"; done
}

reboot_node() {
    # A node whose containerd is broken may need the reboot most.
    stop_pods &>/dev/null || true
    systemctl reboot --no-block
}
