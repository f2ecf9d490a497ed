#!/bin/bash
# A kubelet renews its client certificate only while that is valid. After that, a control plane must issue one.

# Prints a certificate and its key for the node $1.
issue_kubelet_certificate() {
    local issued part options=()
    # Without the file, kubeadm asks the cluster for its settings.
    [ ! -e "${kubeadm_yaml:?}" ] || options=(--config "$kubeadm_yaml")
    issued=$(kubeadm kubeconfig user "${options[@]}" --org system:nodes --client-name "system:node:$1")
    for part in certificate key; do printf '%s\n' "$issued" | sed -n "s/^ *client-$part-data: //p" | base64 -d; done
}

# Puts what that printed where the kubelet's own rotation would.
install_kubelet_certificate() {
    local file
    file=/var/lib/kubelet/pki/kubelet-client-$(date +%F-%H-%M-%S).pem
    write_file "$file" 600 "$1"
    sync "$file"
    ln -sfn "$file" "${kubelet_certificate:?}"
    systemctl restart kubelet
}
